#include "platform/core/unicode.h"

#include "platform/core/json.h"
#include "platform/core/terminal.h"
#include "tests/support/refusal.h"

namespace phasor::test {

using namespace std::string_literals;

TEST_CASE("bytes give the same text in any encoding, wherever blocks cut them", "[unicode]") {
  for (const std::string& bytes :
       {"n\xC3\xA9\n\xF0\x9F\x99\x82"s, "\xEF\xBB\xBFn\xC3\xA9\n\xF0\x9F\x99\x82"s,
        "\xFF\xFEn\0\xE9\0\n\0\x3D\xD8\x42\xDE"s, "\xFE\xFF\0n\0\xE9\0\n\xD8\x3D\xDE\x42"s}) {
    for (size_t cut = 4; cut <= bytes.size(); ++cut) {
      TextDecoder decoder("a.txt");
      std::string text;
      decoder.decode(bytes.substr(0, cut), /*is_last=*/false, text);
      decoder.decode(bytes.substr(cut), /*is_last=*/true, text);
      CHECK(text == "né\n🙂");
    }
  }
  CHECK(decode_text("+/v8 is UTF-7's mark", "a.txt") == "+/v8 is UTF-7's mark");
}

TEST_CASE("bytes that are not text are refused at their place, or replaced", "[unicode]") {
  REQUIRE_REFUSED(decode_text(std::string(100000, '\n') + "caf\xE9!", "a.txt"),
                  "a.txt: invalid UTF-8 on line 100001: found 0xE9 at byte 100003");
  REQUIRE_REFUSED(decode_text("\xFF\xFE\n\0\x3D\xD8n\0"s, "a.txt"), "invalid UTF-16LE on line 2");
  REQUIRE_REFUSED(decode_text("\xFF\xFEn\0n"s, "a.txt"), "at byte 4");
  CHECK(decode_text("caf\xE9!", "a.txt", BadBytes::Replace) == "caf\uFFFD!");
  CHECK(as_valid_utf8("é\xF0\x9F") == "é\uFFFD");
}

TEST_CASE("JSON may hold what Python's json.dumps writes", "[unicode]") {
  CHECK(parse_json(R"([NaN, -Infinity, Infinity, -1, "NaN \" Infinity"])", "a") ==
        Json{nullptr, nullptr, nullptr, -1, "NaN \" Infinity"});
  CHECK(parse_json(R"(["\ud83d\ud83d\ude42\ude42", "\\ud83d", "\uD83D"])", "a") ==
        Json{"\uFFFD🙂\uFFFD", "\\ud83d", "\uFFFD"});
  REQUIRE_REFUSED(parse_json("[nan]", "a"), "not valid JSON");
}

TEST_CASE("control characters are shown escaped", "[unicode]") {
  CHECK(escaped("é\x1B[2J\a\r\n\x7F\xC2\x9B\x9B") == R"(é\u001b[2J\u0007\u000d\n\u007f\u009b\x9B)");
  CHECK(escaped(character_text(0x202E)) == "\\u202e");
  CHECK(escaped_lines("位置\n\t") == "位置\n\\u0009");
  const Json name = "a\x7F\xC2\x9B\n";
  CHECK(Json::parse(escaped_lines(dump_json(name))) == name);
}

}  // namespace phasor::test
