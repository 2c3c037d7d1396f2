// The server has no hook in its parser. So, if weir.native_syntax is on, the postmaster writes a
// jump to our parser over the first instructions of pg_parse_query() in its own memory, and the
// backends inherit that. No file changes. The original never runs again: it is only raw_parser()
// between calls that gather statistics, and the replacement does as much itself.
//
// This is outside the server's supported interfaces, so nothing else may depend on it.
#include "ddl/native_syntax.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <span>

#include "ddl/extended_parser.h"

extern "C" {
#include "tcop/tcopprot.h"
#include "utils/guc.h"
}

namespace weir::ddl {
namespace {

constexpr const char* kSetting = "weir.native_syntax";
bool native_syntax = false;

[[maybe_unused]] List* parse_query(const char* text) {
  if (log_parser_stats) ResetUsage();
  List* statements = parse_extended(text);
  if (log_parser_stats) ShowUsage("PARSER STATISTICS");
  return statements;
}

// The pages stay executable throughout: a system that forbids changed code then refuses the first
// step, when nothing is lost, and not the way back. Returns false, with errno set, if so.
[[maybe_unused]] bool overwrite_code(char* code, std::span<const std::byte> bytes) {
  char* page = code - reinterpret_cast<std::uintptr_t>(code) % sysconf(_SC_PAGESIZE);
  const std::size_t length = code + bytes.size() - page;
  if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return false;
  std::memcpy(code, bytes.data(), bytes.size());
  __builtin___clear_cache(code, code + bytes.size());
  if (mprotect(page, length, PROT_READ | PROT_EXEC) != 0) {
    ereport(WARNING, errmsg("could not make the server's code read-only again: %m"));
  }
  return true;
}

bool redirect_parser() {
#if defined(__linux__) && defined(__x86_64__)
  // endbr64 marks a function that may be called through a pointer, and must stay first.
  constexpr std::array<std::uint8_t, 4> kEndbr64{0xf3, 0x0f, 0x1e, 0xfa};
  char* entry = reinterpret_cast<char*>(&pg_parse_query);
  if (std::memcmp(entry, kEndbr64.data(), kEndbr64.size()) == 0) entry += kEndbr64.size();

  // movabs $target, %rax; jmp *%rax. No argument is passed in that register.
  std::array<std::uint8_t, 12> jump{0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
  const auto target = reinterpret_cast<std::uintptr_t>(&parse_query);
  std::memcpy(&jump[2], &target, sizeof(target));
  return overwrite_code(entry, std::as_bytes(std::span(jump)));
#else
  errno = ENOTSUP;
  return false;
#endif
}

}  // namespace

void install_native_syntax() {
  if (!process_shared_preload_libraries_in_progress) return;
  DefineCustomBoolVariable(
      kSetting, "Lets clients send CREATE STREAM, CREATE CONTINUOUS VIEW and the like directly.",
      "This replaces the entry to the server's parser in memory.", &native_syntax, false,
      PGC_POSTMASTER, 0, nullptr, nullptr, nullptr);
  if (!native_syntax || redirect_parser()) return;

  ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("%s stays off: could not redirect the server's parser: %m", kSetting),
          errdetail("It needs Linux on x86-64, and a security policy that lets a process change "
                    "its own code."),
          errhint("Pass the statements to weir.execute(), or write them in stock syntax."));
  SetConfigOption(kSetting, "off", PGC_POSTMASTER, PGC_S_OVERRIDE);
}

}  // namespace weir::ddl
