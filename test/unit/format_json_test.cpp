#include <string>

#include "format_matchers.h"

namespace weir::format {
namespace {

Trial json_pair(decltype(Settings::values) options = {}) {
  return {"json", {{"a"}, {"b"}}, std::move(options)};
}

TEST(JsonFormat, TakesColumnsByName) {
  const Trial trial = json_pair();
  expect_message(trial, R"({"b" : "x y" , "c":[1,{}], "a":1.50e+400 })", {"1.50e+400|x y"});
  expect_message(trial, R"({"a":null})", {"~|-"});
  expect_message(trial, R"({"A":1,"a":2,"A":3,"B":4})", {"2|4"});
  expect_message(trial, R"({"a":1,"a":2,"b":""})", {"2|"});
  expect_message(trial, R"({"\u0061":"\"\\\n\ud83d\ude00","b":true})", {"\"\\\n😀|true"});
  expect_message(trial, R"({"a":{"x": [1, 2] } ,"b":-Infinity})", {R"({"x": [1, 2] }|-Infinity)"});
  expect_message({"json", {{"Id"}, {"id"}, {"größe"}}}, R"({"id":1,"GRÖßE":2})", {"-|1|2"});
}

TEST(JsonFormat, SpellsValuesForTheirTypes) {
  const Trial trial(
      "json",
      {{"j", {}, Shape::kJson}, {"t", {}, Shape::kArray}, {"u", {}, Shape::kArray, Shape::kJson}});
  expect_message(trial, R"({"j":"a\"b","t":[["a\\",null],["NULL",{"k":1}]],"u":["s",[1]]})",
                 {R"("a\"b"|{{"a\\",NULL},{"NULL","{\"k\":1}"}}|{"\"s\"","[1]"})"});
  expect_message(trial, R"({"j":null,"t":[]})", {"~|{}|-"});
}

TEST(JsonFormat, FollowsPaths) {
  const Trial trial("json", {{"a", "$.u.name"},
                             {"b", R"($['x y'][1]."a.b")"},
                             {"c", "tags[*].n", Shape::kArray},
                             {"d", "$.u.*", Shape::kJson}});
  expect_message(trial,
                 R"({"u":{"name":"n","k":2},"x y":[0,{"a.b":5}],"tags":[{"n":1},{},{"n":2}]})",
                 {R"(n|5|{"1","2"}|["n",2])"});
  expect_message(trial, R"({"u":7,"tags":[]})", {"-|-|{}|-"});
  expect_message({"json", {{"all", "$", Shape::kJson}}}, "[1, {\"a\":2}]", {"1", "{\"a\":2}"});
  expect_message({"json", {{"a", "$[0]"}, {"b", "$[1]"}}}, "[1,2]", {"1|2"});
  expect_message({"json", {{"a", "$[0]"}}, {{"events", "$[*]"}}}, "[[1],[2]]", {"1", "2"});
  for (const char* path : {"", "$.", "$..a", "$[-1]", "/a/b", "a->b", "$.a ? (@ > 1)", "$['a"}) {
    expect_refusal({"json", {{"a", path}}}, "is not valid");
  }
  expect_refusal({"json", {{"a", "$.x[*]"}}, {{"events", "$.e"}}}, "gives many values");
}

TEST(JsonFormat, FindsEvents) {
  const std::string text = R"({"at":9,"e":[{"a":1,"p":{"b":2}},{"a":3}]})";
  for (const char* events : {"$.e[*]", "$.e", "e", ".e[]"}) {
    for (const char* path : {"$.p.b", "$.e[*].p.b"}) {
      expect_message({"json", {{"a"}, {"b", path}}, {{"events", events}}}, text, {"1|2", "3|-"});
    }
  }
  expect_message({"json", {{"a", "$.e[*].a"}, {"at", "$.at"}}}, text, {"1|9", "3|9"});
  expect_message({"json", {{"a", "$[*].a"}}}, R"([{"a":1},{"a":2}])", {"1", "2"});
  expect_message(json_pair({{"events", "$.*"}}), R"({"x":{"a":1},"y":{"a":2}})", {"1|-", "2|-"});

  const Trial trial = json_pair({{"events", "$.e[*]"}});
  expect_message(trial, R"({"e":[]})", {});
  expect_message(trial, R"({"e":null})", {});
  expect_message(trial, R"({"error":"busy"})", {"!no events at the path \"$.e[*]\""});
  expect_message(trial, R"({"e":5})", {"!no events at the path"});
  expect_message(json_pair(), text, {"!if the events are in \"e\""});
}

TEST(JsonFormat, GivesEachEventItsOwnBytes) {
  const std::vector<Frame> frames = {{R"([{"a":1}, {"z":2} ,{"a":"\u0000"}])"}, {"{"}, {"[{},{}]"}};
  const auto decoder = json_pair().decoder();
  const Decoded& decoded = decoder->decode(frames);
  ASSERT_EQ(decoded.rows.size(), 1);
  EXPECT_EQ(decoded.rows[0].bytes, R"({"a":1})");
  Lines rejects;
  for (const Reject& each : decoded.rejects) {
    rejects.push_back(std::to_string(each.piece.message) + std::string(each.piece.bytes));
  }
  EXPECT_EQ(rejects, Lines({R"(0{"z":2})", R"(0{"a":"\u0000"})", "1{", "2[{},{}]"}));
}

TEST(JsonFormat, ReadsAMessageAlikeWhateverItsNeighbours) {
  const std::vector<std::string_view> texts = {
      R"({"a":1})", R"({"a":"\n"} )", R"({"a":[2)", R"({"a":3}]})", R"({"a":4},{"a":5})",
      R"({"a":"x)", R"({y"})",        "{}",         R"([{"a":6}])", R"({"a":7}{"a":8})"};
  const auto decoder = json_pair().decoder();
  for (std::size_t choice = 0; choice < 1000; ++choice) {
    std::vector<Frame> frames;
    Lines alone;
    for (const std::size_t digit : {choice % 10, choice / 10 % 10, choice / 100}) {
      frames.push_back({texts[digit]});
      for (const std::string& line : json_pair().message(texts[digit])) alone.push_back(line);
    }
    std::ranges::stable_sort(alone, {}, [](const std::string& line) { return line[0] == '!'; });
    Lines together;
    Trial::append(decoder->decode(frames), together);
    ASSERT_EQ(together, alone) << choice;
  }
}

TEST(JsonFormat, RejectsWhatIsInvalidAnywhere) {
  for (const char* value :
       {"01",       "1.",          "+1",     ".5",      "1e",       "tru",   "nulll", "'x'",
        "\"\\x\"",  "[1,]",        "[1 2]",  "{\"k\"}", "{\"k\":}", "{k:1}", "[}",    "\"a\":1",
        "\"\xFF\"", "\"\\ud800\"", "\"\t\"", "1,",      "",         "[[]",   "\"a\"x"}) {
    expect_message(json_pair(), std::string(R"({"a":1,"z":)") + value + "}", {"!invalid JSON"});
  }
  for (const char* text :
       {R"({"a":1}})", R"({"a":1},"b":2})", R"({"a":1} x)", "]", "<p>\nNo\n</p>"}) {
    expect_message(json_pair(), text, {"!invalid JSON"});
  }
  expect_message(json_pair(), "7", {"!not an object"});
  expect_message(json_pair(), "\x1F\x8B\x08", {"!gzip"});
  expect_message(json_pair(), " \n", {});
}

TEST(JsonFormat, HasLimits) {
  const auto nested = [](std::size_t depth) {
    return "{\"a\":1,\"z\":" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  expect_message(json_pair(), nested(256), {"1|-"});
  expect_message(json_pair(), nested(257), {"!nested more than 256 deep"});
  expect_message(json_pair(), nested(100'000), {"!nested more than 256 deep"});
  std::string many = R"([{"a":1})";
  for (int event = 0; event < 1001; ++event) many += ",{}";
  expect_message(json_pair(), many + "]", {"!more than 1000 bad events"});

  const Trial small = json_pair({{"max_message_size", "20"}});
  const std::string large = R"({"a":"a } that is in a long string \" {"})";
  expect_file(small, "{\"a\":1}\n" + large + "\n{\"a\":2}\n", {"1|-", "!max_message_size", "2|-"});
  expect_file(small, large + "{\"a\":2}", {"!max_message_size", "2|-"});
  expect_file(small, R"({"a":"123456789012"})", {"123456789012|-"});
  expect_file(small, "[\n {\"a\":1},\n {\"a\":2},{\"a\":3}\n]\n", {"1|-", "2|-", "3|-"});
}

TEST(JsonFormat, ReadsFilesAsTheyAreSaved) {
  const Lines rows = {"1|é😀", "2|}"};
  for (const std::string& text :
       Lines{"{\"a\":1,\"b\":\"é😀\"}\n{\"a\":2,\"b\":\"}\"}\n",
             "\xEF\xBB\xBF{\"a\":1,\"b\":\"é😀\"}\r\n\r\n  {\"a\":2,\"b\":\"}\"}",
             R"({"a":1,"b":"é😀"}{"a":2,"b":"}"})",
             "{\"a\":1,\"b\":\"é😀\"},\n{\"a\":2,\"b\":\"}\"},\n",
             "\x1E{\"a\":1,\"b\":\"é😀\"}\n\x1E{\"a\":2,\"b\":\"}\"}\n",
             "{\n  \"a\": 1,\n  \"b\": \"é😀\"\n}\n{\n  \"a\": 2,\n  \"b\": \"}\"\n}\n",
             "[\n{\"a\":1,\"b\":\"é😀\"},\n{\"a\":2,\"b\":\"}\"}\n]",
             utf16(u"\uFEFF{\"a\":1,\"b\":\"é😀\"}\r\n{\"a\":2,\"b\":\"}\"}\r\n"),
             utf16(u"{\"a\":1,\"b\":\"é😀\"}\n{\"a\":2,\"b\":\"}\"}", true)}) {
    expect_both(json_pair(), text, rows);
  }
}

TEST(JsonFormat, GoesOnAfterABrokenDocument) {
  const std::string first = "{\"a\":1}\n";
  const std::string rest = "\n{\"a\":2}\n{\"a\":3}\n";
  for (const std::string broken :
       {R"({"a":"cut)", R"({"a":)", R"({"a":[1,)", R"({"a":1,)", "oops", R"({"a":{"b":1})", "[",
        R"({"a":"\)", R"({"a":1,{"a":9})", "{\n  \"a\": \"cut,\n  \"b\":\n  {\"a\":9}\n}",
        "{\n  \"a\": ["}) {
    const std::string text = broken + rest;
    expect_file(json_pair(), first + text, {"1|-", "!invalid JSON", "2|-", "3|-"});
    expect_file(json_pair(), text, {"!invalid JSON", "2|-", "3|-"});
    expect_message(json_pair(), text, {"2|-", "3|-", "!invalid JSON"});
  }
}

TEST(JsonFormat, DoesNotTakeAnUnindentedArrayForBrokenLines) {
  expect_file(json_pair({{"events", "e"}}), "{\"e\":[]}\n{\"e\":[\n{\"a\":1},\n{\"a\":2}\n]}\n",
              {"1|-", "2|-"});
}

TEST(JsonFormat, TakesNoInnerLineForADocument) {
  const std::string lines =
      "{\"a\":1}\n{\"b\":\"enough to pass the limit\",\"z\":\n{\"a\":9}\n,"
      "\"y\":[\n{\"a\":9},\n{\"a\":9}\n],\"a\":2}\n{\"a\":3}\n";
  expect_file(json_pair(), lines, {"1|-", "2|enough to pass the limit", "3|-"});
  for (int limit = 8; limit < 75; ++limit) {
    expect_file(json_pair({{"max_message_size", std::to_string(limit)}}), lines,
                {"1|-", "!max_message_size", "3|-"});
  }
}

TEST(JsonFormat, WaitsForTheRestOfADocument) {
  expect_lines(json_pair().file("{\"a\":1}\n{\"a\":2", {.ends = false}), {"1|-"});
  expect_lines(json_pair().file("{\n \"a\":1\n}", {.ends = false}), {"1|-"});
  expect_lines(json_pair().file("{\"a\":1}\n{\"a\":\n{\"a\":2}\n", {.ends = false}), {"1|-"});
}

TEST(JsonFormat, PlacesFramesInTheBytesOfTheFile) {
  const std::string bytes = utf16(u"\uFEFF{\"a\":\"😀é\"}\n{\"a\":2}\n{");
  std::vector<Frame> frames;
  EXPECT_EQ(json_pair().framer()->cut(bytes, false, frames), bytes.size() - 2);
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(frames[0].start, 2);
  EXPECT_EQ(frames[1].start, 26);
  expect_error<BadSetting>([] { return json_pair().framer("1csv.b-"); }, "another format");
}

TEST(JsonFormat, Encodes) {
  const Trial trial("json", {{"t"},
                             {"x", "$.p[0]", Shape::kNumber},
                             {"j", {}, Shape::kJson},
                             {"y", "$.p[1]", Shape::kNumber},
                             {"n", "u.n", Shape::kBoolean}});
  EXPECT_EQ(trial.encoded({"\"\n\x01", "1.50", "{\n}", "NaN", {}}),
            R"({"t":"\"\n\u0001","p":[1.50,"NaN"],"j":{ },"u":{"n":null}})");
  EXPECT_EQ(Trial("json", {{"j", "$", Shape::kJson}}).encoded({"[1]"}), "[1]");
  expect_unencodable<BadSetting>({"json", {{"a"}, {"b", "$.a.b"}}}, {}, "overlaps");
  expect_unencodable<BadSetting>({"json", {{"a", "$.p[1]"}}}, {}, "skips an element");
}

}  // namespace
}  // namespace weir::format
