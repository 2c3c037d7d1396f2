#include "engine/xml/xml_reader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace weir::engine {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class Transcript : public XmlHandler {
 public:
  void start_element(XmlName name, std::span<const XmlAttribute> attributes) override {
    if (name.local == "throw") throw std::domain_error(std::to_string(position().line));
    out += '(';
    append(name);
    for (const XmlAttribute& attribute : attributes) {
      out += ' ';
      append(attribute.name);
      out.append("=").append(attribute.value);
    }
    out += ':';
  }
  void text(std::string_view piece) override { out += piece; }
  void end_element() override { out += ')'; }
  void comment_or_instruction() override { out += '|'; }

  std::string out;

 private:
  void append(XmlName name) {
    if (!name.uri.empty()) out.append("{").append(name.uri).append("}");
    out += name.local;
  }
};

std::string read(const std::string& document, XmlLimits limits = {}) {
  Transcript transcript;
  try {
    read_xml(document, transcript, limits);
  } catch (const XmlError& error) {
    return error.what();
  }
  return transcript.out;
}

std::string repeat(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

// Entity e0 is "x", and each of the others is `fanout` of the one before.
std::string nested_entities(int count, int fanout) {
  std::string document = "<!DOCTYPE a [<!ENTITY e0 'x'>";
  for (int i = 1; i < count; ++i) {
    document += "<!ENTITY e" + std::to_string(i) + " '" +
                repeat("&e" + std::to_string(i - 1) + ";", fanout) + "'>";
  }
  return document + "]><a>&e" + std::to_string(count - 1) + ";</a>";
}

TEST(XmlReader, ResolvesNamespacesAndReferences) {
  EXPECT_EQ(read("<a xmlns='u' xmlns:p='v' p:k='1' k='&lt;'>x<!---->&#233;<![CDATA[<]]><p:b/></a>"),
            "({u}a {v}k=1 k=<:x|é<({v}b:))");
  EXPECT_EQ(read("<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>"), "(a:é)");
}

TEST(XmlReader, SaysWhereADocumentIsMalformed) {
  EXPECT_EQ(read("<a>\n <b></a>"), "line 2, column 7: mismatched tag");
  EXPECT_EQ(read("<a>"), "line 1, column 4: an element is not closed");
  EXPECT_EQ(read(""), "line 1, column 1: there is no element");
  EXPECT_THAT(read(std::string("<\0a\0/\0>\0", 8)), EndsWith("not in UTF-8"));
}

TEST(XmlReader, PassesOnTheHandlersException) {
  Transcript transcript;
  EXPECT_THAT([&] { read_xml("<a>\n<throw/><b/></a>", transcript); },
              testing::ThrowsMessage<std::domain_error>("2"));
  EXPECT_EQ(transcript.out, "(a:\n");
}

TEST(XmlReader, LoadsNothingExternal) {
  const std::string file = testing::TempDir() + "weir_entity_" + std::to_string(getpid());
  std::ofstream(file) << "<!ENTITY e 'loaded'>";
  EXPECT_THAT(read("<!DOCTYPE a [<!ENTITY e SYSTEM '" + file + "'>]><a>&e;</a>"),
              EndsWith("external entities are not loaded"));
  EXPECT_THAT(read("<!DOCTYPE a SYSTEM '" + file + "'><a>&e;</a>"), HasSubstr("not declared"));
  EXPECT_THAT(read("<!DOCTYPE a [<!ENTITY % p SYSTEM '" + file + "'>%p;]><a>&e;</a>"),
              HasSubstr("not declared"));
  EXPECT_EQ(read("<!DOCTYPE a SYSTEM '" + file + "'><a/>"), "(a:)");
  std::filesystem::remove(file);
}

TEST(XmlReader, KeepsToItsLimits) {
  EXPECT_EQ(read("<a><b/></a>", {.bytes = 11, .depth = 2}), "(a:(b:))");
  EXPECT_THAT(read("<a><b/></a>", {.bytes = 10}), EndsWith("longer than 10 bytes"));
  EXPECT_THAT(read("<a><b/></a>", {.depth = 1}), EndsWith("more than 1 deep"));
  EXPECT_EQ(read(nested_entities(1000, 1)), "(a:x)");
  EXPECT_THAT(read(nested_entities(1001, 1)), HasSubstr("declares more than 1000"));
  EXPECT_THAT(read(nested_entities(10, 10)), HasSubstr("entities add more than"));
  EXPECT_THAT(read("<!DOCTYPE a [<!ATTLIST b k CDATA '" + repeat("x", 10000) + "'>]><a>" +
                   repeat("<b/>", 200) + "</a>"),
              HasSubstr("default attributes add more than"));

  std::string wide = "<a xmlns:p='" + repeat("u", 100000) + "'";
  for (int i = 0; i < 1000; ++i) wide += " p:k" + std::to_string(i) + "=''";
  EXPECT_THAT(read(wide + "/>"), EndsWith("too much memory for its size"));
}

}  // namespace
}  // namespace weir::engine
