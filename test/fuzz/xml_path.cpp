// The parser of paths on any bytes. A path that it takes is run, beside its own negation.
// test_xml.py compares the answers with the server's.
#include "engine/xml/xml_path.h"

#include <cstdlib>
#include <vector>

#include "engine/xml/xml_filters.h"

namespace weir::engine {
namespace {

constexpr std::string_view kDocument =
    "<a k='1' xmlns:p='u'>x<b p:k=''>2<a><b/> y </a></b><!----><p:c><![CDATA[3]]></p:c></a>";

void check(std::string_view path) {
  std::vector<XmlCondition> filters;
  try {
    filters.push_back(parse_xml_path(path, {{"p", "u"}}));
  } catch (const XmlPathError&) {
    return;
  }
  filters.push_back({.op = XmlCondition::Op::kNot, .operands = filters});
  std::size_t next = 0;
  const XmlFilters automaton(
      [&] { return next < filters.size() ? std::optional(filters[next++]) : std::nullopt; });
  if (automaton.match(kDocument).size() != 1) std::abort();
}

}  // namespace
}  // namespace weir::engine

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weir::engine::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
