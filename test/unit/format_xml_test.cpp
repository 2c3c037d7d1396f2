#include <string>

#include "format_matchers.h"

namespace weir::format {
namespace {

Trial xml_pair(decltype(Settings::values) options = {}) {
  return {"xml", {{"a"}, {"b_c"}}, std::move(options)};
}

TEST(XmlFormat, TakesColumnsByName) {
  expect_message(xml_pair(), "<e a='1'><bC>x &amp; <![CDATA[<y>]]></bC></e>", {"1|x & <y>"});
  expect_message(xml_pair(), "<e a='1'><A>2</A><b-c>\n  x\n</b-c></e>", {"1|x"});
  expect_message(xml_pair(), "<e xmlns:p='u'><p:a>1</p:a><a> 2</a><p:b_c/></e>", {" 2|"});
  expect_message(xml_pair(), "<e xmlns:i='u'><a i:nil='true'/></e>", {"~|-"});
  expect_message(xml_pair(), "<e><a>1</a><a>2</a></e>", {"!2 values for column \"a\""});

  const Trial typed("xml",
                    {{"n", {}, Shape::kNumber}, {"t", {}, Shape::kArray}, {"x", {}, Shape::kXml}});
  expect_message(typed, "<e xmlns:p='u'><n/><t>a</t><t>\"</t><x p:k='&lt;'><p:y/>1</x></e>",
                 {R"(~|{"a","\""}|<x xmlns:p="u" p:k="&lt;"><p:y/>1</x>)"});
  expect_message(typed, "<e><n> 1 </n><t> <i>a</i> <i>b</i> </t></e>", {R"(1|{"a","b"}|-)"});
}

TEST(XmlFormat, FindsEvents) {
  const std::string text = "<r a='0'><h/><e a='1' b_c='x'/><e><a>2</a></e></r>";
  expect_message(xml_pair(), text, {"1|x", "2|-"});
  for (const char* events : {"/r/e", "e", "//e", "r/e"}) {
    expect_message(xml_pair({{"events", events}}), text, {"1|x", "2|-"});
    expect_message(xml_pair({{"events", events}}), "<r>\n</r>", {});
    expect_message(xml_pair({{"events", events}}), "<html><p/></html>", {"!no events at the path"});
  }
  expect_message(xml_pair({{"events", "/r/row"}}), text, {"!no events at the path"});
  expect_message(xml_pair({{"events", "/r/e"}}), "<r><count>0</count></r>", {});
  expect_message(xml_pair(), "<r/>", {});
  expect_message(xml_pair(), "<log><info a='1'/><h/><warning a='2'/></log>", {"1|-", "2|-"});
  expect_message(xml_pair(), "<r><s><e a='1'/></s></r>", {"!the option events"});
}

TEST(XmlFormat, FollowsPaths) {
  const Trial trial("xml",
                    {{"a", "u/@id"},
                     {"b", "v[@k='y']"},
                     {"c", "v[1]/text()"},
                     {"d", "../@g"},
                     {"e", "/r/t"},
                     {"f", ".//p:w"}},
                    {{"events", "e"}});
  expect_message(trial,
                 "<r xmlns:p='u'><t>T</t><s g='1'><e><u id='7'><p:w>W</p:w><w/></u><v k='x'>X</v>"
                 "<v k='y'>Y</v></e></s><s g='2'><e/></s></r>",
                 {"7|Y|X|1|T|W", "-|-|-|2|T|-"});
  for (const char* path : {"", "$.a", "a[0]", "a/", "count(a)", "a[@b=c]", "a[@b="}) {
    expect_refusal({"xml", {{"a", path}}}, "is not valid");
  }
}

TEST(XmlFormat, ReadsFeeds) {
  const Trial trial("xml", {{"title"}, {"link"}, {"author"}, {"category", {}, Shape::kArray}});
  expect_both(trial,
              "<?xml version='1.0'?>\n<rss xmlns:m='u'><channel><title>Feed</title><link>f</link>\n"
              "<item><m:title>M</m:title><title>T</title><link>l</link><category>c</category>"
              "</item></channel></rss>",
              {R"(T|l|-|{"c"})"});
  expect_message(
      trial,
      "<feed xmlns='http://www.w3.org/2005/Atom'><title>Feed</title><entry><title>T</title>"
      "<link rel='edit' href='e'/><link href='l'/><author><name>N</name><uri>U</uri>"
      "</author><category term='c'/><category term='d'/></entry></feed>",
      {R"(T|l|N|{"c","d"})"});
  expect_message(trial,
                 "<r:RDF xmlns:r='u' xmlns='v'><channel/><item><link>l</link></item></r:RDF>",
                 {"-|l|-|-"});
  expect_message(trial, "<rss><channel><title>Feed</title></channel></rss>", {});
}

TEST(XmlFormat, ReadsFilesAsTheyAreSaved) {
  for (const std::string& text :
       Lines{"<e a='é'/>\n<e a='>'></e>\n",
             ("\xEF\xBB\xBF\r\n<?xml version='1.0'?>\r\n<r>\r\n<e a='é'/><!-- </r> --><e "
              "a='>'/></r><!-- c -->"),
             "<!DOCTYPE e [<!ENTITY x '<a>é</a>'>]><e>&x;<e/></e><e><![CDATA[</e>]]><a>></a></e>",
             "<?xml version='1.0' encoding='ISO-8859-1'?><r><e a='\xE9'/><e a='>'/></r>",
             utf16(u"\uFEFF<?xml version='1.0' encoding='UTF-16'?><r><e a='é'/><e a='>'/></r>")}) {
    expect_both(xml_pair(), text, {"é|-", ">|-"});
  }
}

TEST(XmlFormat, GoesOnAfterABrokenDocument) {
  for (const std::string broken : {"<e><a>1</a>", "<e><a>1</b></e>", "<e a='1", "oops", "</e>"}) {
    expect_file(xml_pair(), broken + "\n<e a='2'/>\n", {"!invalid XML", "2|-"});
  }
  expect_file(xml_pair(), "<r>\n<e>\n<?xml version='1.0'?><e a='2'/>", {"!invalid XML", "2|-"});
  expect_file(xml_pair({{"max_message_size", "12"}}), "<e><e/><!-- </e> --><a>1</a></e><e a='2'/>",
              {"!max_message_size", "2|-"});
  expect_lines(xml_pair().file("<e a='1'/><e a='2'>", {.ends = false}), {"1|-"});

  std::string deep;
  for (int depth = 0; depth < 257; ++depth) deep += "<e>";
  expect_message(xml_pair(), deep, {"!nested more than 256 deep"});
  expect_message(xml_pair(), "<!DOCTYPE e [<!ENTITY x SYSTEM 'none'>]><e>&x;</e>", {"!not loaded"});
}

TEST(XmlFormat, TakesNoLineOfALargeDocumentForADocument) {
  const std::string large =
      "<r x='>\n'>\n<e a='7'/>\n<![CDATA[</r>\n<?xml version='1.0'?>\n<e a='8'/>]]>\n"
      "<!-- </r>\n<e a='9'/> -->\n<r>\n</r>\n<e a='9'/>\n</r>";
  for (std::size_t limit = 12; limit < large.size(); ++limit) {
    expect_file(xml_pair({{"max_message_size", std::to_string(limit)}}),
                "<e a='1'/>\n" + large + "\n<e a='2'/>\n", {"1|-", "!max_message_size", "2|-"});
  }
}

TEST(XmlFormat, Encodes) {
  const Trial trial("xml", {{"a"}, {"id", "@id"}, {"n", "u/name"}, {"x", {}, Shape::kXml}, {"z"}},
                    {{"events", "/r/e"}});
  EXPECT_EQ(trial.encoded({"<&\n", "\"", "N", "<?xml version='1.0'?><b>1</b>", {}}),
            "<r><e id=\"&#34;\"><a>&lt;&amp;&#10;</a><u><name>N</name></u><x><b>1</b></x></e></r>");
  expect_unencodable<Unencodable>(xml_pair(), {"\x01", {}}, "cannot hold");
  expect_unencodable<BadSetting>({"xml", {{"a b"}}}, {}, "name of an element");
  expect_unencodable<BadSetting>({"xml", {{"a", "b[1]"}}}, {}, "goes out");
}

}  // namespace
}  // namespace weir::format
