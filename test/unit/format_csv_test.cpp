// The formats csv and raw.
#include <cstddef>
#include <random>
#include <string>

#include "format_matchers.h"

namespace weir::format {
namespace {

using std::string_literals::operator""s;  // NOLINT(misc-unused-using-decls): it is used

Trial csv_triple(decltype(Settings::values) options = {}) {
  return {"csv", {{"id"}, {"full_name"}, {"n"}}, std::move(options)};
}

TEST(CsvFormat, ReadsFilesAsTheyAreSaved) {
  const Lines rows = {"1|é, \"x\"\ny|~", "2||5"};
  const std::string body = "1,\"é, \"\"x\"\"\ny\",\n2,\"\",5\n";
  for (const std::string& text :
       Lines{"id,full_name,n\n" + body,
             ("\xEF\xBB\xBF\"ID\", Full Name ,N\r\n\r\n1, \"é, \"\"x\"\"\ny\" "
              ",\r\n2,\"\",5\r\n,,\r\n\x1A"),
             "# id,full-name,n\r1,\"é, \"\"x\"\"\ny\",\r2,\"\",5",
             "n;other;full_name;id\n;a,b;\"é, \"\"x\"\"\ny\";1\n5;;\"\";2\n",
             "id|full_name|n|\n1|\"é, \"\"x\"\"\ny\"||\n2|\"\"|5|\n",
             "id,full_name,n\n1,\"é, \"\"x\"\"\ny\",\nid,full_name,n\n2,\"\",5\n",
             "id,full_name,n\n1,\"é, \"\"x\"\"\ny\",\nN,more,id,full_name\n5,,2,\"\"\n",
             utf16(u"\uFEFFid\tfull_name\tn\r\n1\t\"é, \"\"x\"\"\ny\"\t\r\n2\t\"\"\t5\r\n")}) {
    expect_both(csv_triple(), text, rows);
    expect_both(csv_triple({{"header", "true"}}), text, rows);
    expect_both(csv_triple({{"header", "match"}}), text, rows);
  }
  expect_both(csv_triple(), body, rows);
  expect_both(csv_triple(), "id, full_name, n\n1, a b, \n", {"1|a b|~"});
  expect_both(csv_triple(), "id,full_name,n\n1, a b, \n", {"1| a b| "});
  expect_both(csv_triple(), "1;a,b;2\n", {"1|a,b|2"});
  expect_both(csv_triple(), "1,5\" disk,2\n3,x,4", {"1|5\" disk|2", "3|x|4"});
}

TEST(CsvFormat, PassesOverATitle) {
  for (const char* title : {"Report\n\n", "Report,,\n,,\n", "Names, by id\nn\n", "sep=,\n"}) {
    for (const Trial& trial : {csv_triple(), csv_triple({{"header", "true"}})}) {
      const std::string text = title + "n,full_name,id\n1,x,2\n"s;
      expect_message(trial, text, {"2|x|1"});
      expect_lines(trial.file(text), {"2|x|1"});
    }
  }
  expect_message(csv_triple(), "1,x,2\nid,full_name,n\n3,y,4", {"3|y|4", "!above the header"});
  expect_message({"csv", {{"id"}}}, "x\nid\n1\nid\n", {"1", "id", "!above the header"});
  expect_message({"csv", {{"id"}}, {{"header", "true"}}}, "Report\nid\n1\n", {"1"});
}

TEST(CsvFormat, DecidesWhatAHeaderIs) {
  const std::string other = "a,b,c\n1,2,3\n";
  expect_both(csv_triple({{"header", "true"}}), other, {"1|2|3"});
  expect_both(csv_triple({{"header", "true"}}), "id,name,n\n1,2,3\n", {"1|2|3"});
  expect_both(csv_triple({{"header", "match"}}), other, {"!no field \"id\""});
  expect_both(csv_triple({{"header", "false"}}), "id,full_name,n\n", {"id|full_name|n"});
  expect_both(csv_triple(), "id,name,n\n1,2,3\n", {"!no field \"full_name\""});
  expect_both(csv_triple({{"header", "true"}}), "n,name,id\n1,2,3\n", {"!no field \"full_name\""});
  expect_both(csv_triple(), "id,full_name,n,n\n1,2,3,4\n", {"!more than one field \"n\""});
  expect_both(csv_triple(), "n,id,3\n", {"n|id|3"});

  expect_both(csv_triple({{"header", "true"}}), "a,b,c\nn,x,y\n", {"n|x|y"});
  expect_both({"csv", {{"x"}}}, "a,b\n", {"!2 fields"});

  const Trial trial("csv", {{"a", "Temp (C)"}, {.name = "b", .has_default = true}});
  expect_both(trial, "x,temp (c)\n1,2\n", {"2|-"});
  expect_both(trial, "1\n2\n", {"1|-", "2|-"});
}

TEST(CsvFormat, TakesTheOptionsOfCopy) {
  expect_both(csv_triple({{"null", "NA"}, {"default", "?"}}), "NA,\"NA\",?\n,\"?\",1",
              {"~|NA|-", "|?|1"});
  expect_both(csv_triple({{"force_null", "ID"}, {"force_not_null", "\"n\""}}), "\"\",,\n",
              {"~|~|"});
  expect_both(csv_triple({{"delimiter", " "}, {"quote", "'"}, {"escape", "\\"}}),
              R"(1  'a\' \\\x')", {R"(1|~|a' \\x)"});
  expect_both(csv_triple({{"encoding", "Windows-1252"}}), "1,\x80\xE9,2\n", {"1|€é|2"});
  expect_both(csv_triple({{"encoding", "latin1"}}),
              "\xEF\xBB\xBF"
              "1,é,2\n",
              {"1|é|2"});
  expect_both(csv_triple({{"encoding", "WIN1252"}}), "1,\x81,2\n", {"!not valid in the encoding"});
  expect_both({"csv", {{"größe"}}, {{"encoding", "LATIN1"}}},
              "x,Gr\xF6\xDF"
              "e\n1,2\n",
              {"2"});
  expect_both({"csv", {{"n", {}, Shape::kNumber}, {"t"}}, {{"null", "NA"}}}, "\"NA\",\"NA\"\n ,x\n",
              {"~|NA", "~|x"});
  expect_refusal(csv_triple({{"delimiter", ",,"}}), "one ASCII character");
  expect_refusal(csv_triple({{"quote", ","}}), "must differ");
  expect_refusal(csv_triple({{"null", "a,b"}}), "cannot hold the delimiter");
  expect_refusal(csv_triple({{"encoding", "EBCDIC"}}), "is not known");
  expect_refusal(csv_triple({{"force_null", "x"}}), "not a column");
}

TEST(CsvFormat, GoesOnAfterABadLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"1,2", "!2 fields where the header has 3"},
      {"1,2,3,4", "!4 fields"},
      {"1,\"cut,3", "!not closed"},
      {"1,\"a\"b,3", "!after its closing quote"},
      {"1,\xE9,3", "!set the option encoding"},
      {"1,\0,3"s, "!NUL"},
      {"1,\"" + std::string(60, 'x') + "\",3", "!max_message_size"}};
  for (const auto& [line, cause] : cases) {
    expect_file(csv_triple({{"max_message_size", "40"}}),
                "id,full_name,n\n" + line + "\n4,a,5\n6,\"b\",7\n", {cause, "4|a|5", "6|b|7"});
  }
  expect_file(csv_triple(), "1,\"cut,3\n4,a,5\n", {"!not closed", "4|a|5"});
  const std::string wide(1'100'000, 'x');
  expect_lines(csv_triple().file(wide + "\nn,full_name,id\n1,2,3\n"),
               {"!max_message_size", "3|2|1"});
  EXPECT_TRUE(csv_triple({{"max_message_size", "2000000"}}).file("1,2," + wide) ==
              Lines{"1|2|" + wide});
  expect_both(csv_triple(), "1:2:3\n", {"!check the option delimiter"});
  expect_message(csv_triple(), "PK\x03\x04,a,b", {"!spreadsheet"});
  expect_lines(csv_triple().file("1,2,3\n4,5,6", {.ends = false}), {"1|2|3"});
}

TEST(CsvFormat, TakesNoLineOfALargeRowForARow) {
  const std::string inner = "\n7,x,7\r\n\n8,\"\"y\"\",8\nid,full_name,n\n9,z,9\n";
  const std::string wide(50, 'w');
  const Lines rows = {"1,\"" + inner + "\",3", "1,\"" + wide + inner + "\",3",
                      wide + ",\"" + inner + "\",3",
                      "\"a\nb\",\"" + inner + "\", \"" + inner + '"'};
  for (const std::string& row : rows) {
    for (std::size_t limit = 14; limit < row.size(); ++limit) {
      SCOPED_TRACE(limit);
      expect_file(csv_triple({{"max_message_size", std::to_string(limit)}}),
                  "id,full_name,n\n0,a,0\n" + row + "\r\n4,\"b\n\",5\n",
                  {"0|a|0", "!max_message_size", "4|b\n|5"});
    }
  }
  const Trial small = csv_triple({{"max_message_size", "14"}});
  const Lines after_large = {"!max_message_size", "4|a|5"};
  expect_file(small, "1;\"" + wide + "\n7;x;7\n\";3\n4;a;5\n", after_large);
  expect_file(small, utf16(u"\uFEFF1,\"😀😀😀\n7,x,7\n8,y,8\n\",3\n4,a,5\n"), after_large);
  expect_file(csv_triple({{"max_message_size", "14"}, {"escape", "\\"}}),
              "1,\"" + wide + "\\\"\n7,x,7\n\\\\\",3\n4,a,5\n", after_large);
  expect_file(csv_triple(), "1;\"a\n7;x;7\n\";3\n", {"1|a\n7;x;7\n|3"});
}

TEST(CsvFormat, SaysWhatAStrayQuoteHasPassedOver) {
  expect_file(csv_triple({{"max_message_size", "14"}}),
              "0,a,0\n1,\"cut,3\n7,x,7\n8,y,8\n9,\"z\",9\n4,a,5\n",
              {"0|a|0", "!up to the quote that closes", "!may have been rows", "4|a|5"});
}

TEST(CsvFormat, ReadsWhatItWrites) {
  std::mt19937 random(1);
  for (const Trial& trial :
       {csv_triple({{"header", "false"}}), csv_triple({{"header", "true"}, {"escape", "\\"}}),
        csv_triple({{"delimiter", ";"}, {"null", "a"}, {"force_quote", "n"}})}) {
    for (int round = 0; round < 200; ++round) {
      Lines values(3);
      for (std::string& value : values) {
        while (random() % 4 != 0) value += "a,;\"\\ \n\r"[random() % 8];
      }
      const std::string text = trial.encoded({values[0], values[1], values[2]});
      expect_message(trial, text, {values[0] + '|' + values[1] + '|' + values[2]});
    }
  }
  EXPECT_EQ(csv_triple({{"encoding", "latin1"}}).encoded({{}, "", "é"}), ",\"\",\xE9");
  expect_unencodable<Unencodable>(csv_triple({{"encoding", "latin1"}}), {"", "", "€"},
                                  "ISO-8859-1");
  EXPECT_EQ(
      Trial("csv", {{"a", {}, Shape::kArray}}, {{"quote", "'"}}).encoded({R"([["[\"\n",null]])"}),
      "'{{\"[\\\"\n\",null}}'");
}

TEST(RawFormat, TakesAMessageOrALine) {
  const Trial text("raw", {{"line"}}, {{"max_message_size", "5"}});
  expect_message(text, "a\nb", {"a\nb"});
  expect_message(text, "", {""});
  expect_message(text, "\xED\xA0\x80", {"!not UTF-8"});
  expect_file(text,
              "\xEF\xBB\xBF"
              "12345\r\n\n1234567890\nb",
              {"12345", "!max_message_size", "b"});
  expect_lines(text.file("a\nb", {.ends = false}), {"a"});

  const Trial bytes("raw", {{"data", {}, Shape::kBytes}});
  expect_message(bytes, "\0\xFF"s, {"\\x00ff"});
  expect_file(bytes, "\xFF\xFE\r\n\x1F\n", {"\\xfffe", "\\x1f"});
  EXPECT_EQ(bytes.encoded({"\\x00ff"}), "\0\xFF"s);
  expect_unencodable<Unencodable>(text, {{}}, "null");
  expect_refusal({"raw", {{"a"}, {"b"}}}, "exactly one column");
}

}  // namespace
}  // namespace weir::format
