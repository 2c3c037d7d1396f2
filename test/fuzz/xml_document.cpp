// The reader of documents on any bytes, alone and inside an element, which is how the fuzzer soon
// finds good ones. Filters must match the same together as one by one.
#include <algorithm>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "engine/xml/xml_filters.h"
#include "engine/xml/xml_reader.h"

namespace weir::engine {
namespace {

constexpr std::string_view kPaths[] = {
    "//a//b",
    "/*/text()[. > 1]",
    "//*[@* != 'x' or not(*)]//p:*",
    "//*[contains(., 'ab') and .//text() <= 2]",
    "//@*[local-name() = 'k'][starts-with(., 'a')] | //*[namespace-uri() = 'u']",
    "//*[normalize-space(text()) = 'a b'][not(. = 1)]"};

XmlFilters compile(std::span<const std::string_view> paths) {
  std::size_t next = 0;
  return XmlFilters([&]() -> std::optional<XmlCondition> {
    if (next == paths.size()) return std::nullopt;
    return parse_xml_path(paths[next++], {{"p", "u"}});
  });
}

void check(std::string_view document) {
  static const XmlFilters together = compile(kPaths);
  std::vector<std::uint32_t> matches;
  try {
    matches = together.match(document);
  } catch (const XmlError&) {
    return;
  }
  for (std::uint32_t i = 0; i < std::size(kPaths); ++i) {
    if (compile({&kPaths[i], 1}).match(document).empty() == std::ranges::binary_search(matches, i))
      std::abort();
  }
}

}  // namespace
}  // namespace weir::engine

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  weir::engine::check(bytes);
  weir::engine::check("<!DOCTYPE a [<!ENTITY e '<b>1</b>'>]><a xmlns:p='u'>" + bytes + "</a>");
  return 0;
}
