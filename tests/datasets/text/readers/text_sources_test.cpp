#include <catch2/generators/catch_generators.hpp>

#include "datasets/text/text_dataset.h"
#include "platform/core/json.h"
#include "platform/device/device.h"
#include "tests/datasets/sample_text.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

using namespace std::string_literals;

Texts documents_in(const std::string& name, std::string_view content, int64_t shard_bytes = 0) {
  const Folder folder;
  PrepareTextOptions options = options_for(folder.write(name, content), folder / "data");
  options.shard_bytes = shard_bytes;
  prepare_text(options);
  return stored_documents(folder / "data");
}

std::string utf16(std::string_view ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

}  // namespace

TEST_CASE("A text file reads the same however it was saved", "[datasets][sources]") {
  const std::string clean = "one\n\ntwo\n";
  for (const std::string& saved :
       {clean, "\xEF\xBB\xBF" + clean, "one\r\n\r\ntwo\r\n"s, "one\r\rtwo\r"s,
        utf16("one\r\n\r\ntwo\r\n"), gzip(clean), zstd(clean)}) {
    CHECK(documents_in("A.TXT", saved) == Texts{clean});
  }
}

TEST_CASE("A folder gives its text files in order, without litter", "[datasets][sources]") {
  const Folder folder;
  folder.write("source/b/z.md", "second");
  folder.write("source/a", "first");
  fs::create_symlink(folder.write("blob", "third"), folder / "source/c.txt");
  fs::create_directory_symlink(folder / "source", folder / "source/b/loop");
  for (const char* litter :
       {".DS_Store", "b/._z.md", ".git/HEAD", "Thumbs.db", "__MACOSX/a", "a~"}) {
    folder.write("source/"s + litter, "litter");
  }
  folder.write("source/logo.png", "\x89PNG\r\n\x1A\n\0\0"s);
  folder.write("source/info.json", "{\n  \"rows\": 3\n}\n");
  PrepareTextOptions options = options_for(folder / "source", folder / "source/data");
  options.sources.push_back(folder / "source/a");
  prepare_text(options);
  prepare_text(options);  // The output inside the source is not a source.
  CHECK(stored_documents(options.out) == Texts{"first", "second", "third"});
}

TEST_CASE("A download's README is not a document", "[datasets][sources]") {
  const Folder folder;
  folder.write("source/README.md", "about the data");
  folder.write("source/data/part.json.gz", gzip(json_lines({"the data"})));
  prepare_text(options_for(folder / "source", folder / "data"));
  CHECK(stored_documents(folder / "data") == Texts{"the data"});
}

TEST_CASE("A bad source is named before anything is written", "[datasets][sources]") {
  const auto [name, content, message] = GENERATE(table<std::string, std::string, std::string>({
      {"z.txt", "fine\ncaf\xE9 au lait", "z.txt: invalid UTF-8 on line 2: found 0xE9 at byte 8"},
      {"z.txt", "cut \xE4\xBD", "invalid UTF-8"},
      {"z.txt", "surrogate \xED\xA0\x80", "invalid UTF-8"},
      {"z.txt", "overlong \xC0\xAF", "invalid UTF-8"},
      {"z.txt", "a\0b\0"s, "found binary data"},
      {"z.txt.gz", gzip("some text").substr(0, 20), "truncated"},
      {"z.jsonl", "{\"content\": \"a\"}", "z.jsonl:1: expected the key \"text\", found content"},
      {"z.parquet", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
  }));
  const Folder folder;
  folder.write("source/a.txt", "fine");
  folder.write("source/" + name, content);
  REQUIRE_REFUSED(prepare_text(options_for(folder / "source", folder / "data")), message);
  CHECK_FALSE(fs::exists(folder / "data"));
}

TEST_CASE("A source that is absent, binary or too large is refused", "[datasets][sources]") {
  const Folder folder;
  const auto prepare = [&](const fs::path& source) {
    prepare_text(options_for(source, folder / "data"));
  };
  REQUIRE_REFUSED(prepare(folder / "absent"), "absent: cannot read this source");
  REQUIRE_REFUSED(prepare(folder.write("a.zip", "PK\3\4\0\0"s)), "found binary data");
  fs::create_symlink(folder / "absent", folder / "broken");
  REQUIRE_REFUSED(prepare(folder / "broken"), "what this links to");
}

TEST_CASE("JSON Lines give each document once, wherever shards cut them", "[datasets][sources]") {
  Texts documents = random_documents(60);
  documents[20] = std::string(5000, 'x');  // Longer than a shard.
  // Lines of 128 bytes end exactly where shards do.
  const Texts aligned(40, std::string(128 - json_lines({""}).size(), 'y'));
  for (const Texts& texts : {documents, aligned}) {
    for (const int64_t shard_bytes : {1024, 1025, 2047, 0}) {
      CHECK(documents_in("a.jsonl", json_lines(texts), shard_bytes) == texts);
    }
  }
}

TEST_CASE("Compressed JSON Lines may have several frames, but must be whole",
          "[datasets][sources]") {
  const auto compress = GENERATE(&gzip, &zstd);
  const Texts documents = random_documents(3000);
  const std::string lines = json_lines(documents);
  const std::string packed = compress(lines.substr(0, 1000)) + compress(lines.substr(1000));
  CHECK(documents_in("a.JSONL.gz", packed) == documents);
  REQUIRE_REFUSED(documents_in("a.jsonl.gz", packed.substr(0, packed.size() - 3)), "truncated");
  REQUIRE_REFUSED(documents_in("a.jsonl.gz", packed + "and more"), "damaged compressed data");
}

TEST_CASE("JSON Lines read the same however they were saved", "[datasets][sources]") {
  const std::string a = R"({"text": "a\u00e9\r\n"})";
  const std::string b = R"( {"n": [1, {"text": 2}], "text": "b"} )";
  for (const std::string& saved :
       {a + "\n" + b, "\xEF\xBB\xBF" + a + "\r\n\r\n" + b + "\r\n", a + "\r" + b + "\r",
        "\n \n" + a + "\n{\"text\": null}\n" + b + "\n\n", utf16(a + "\r\n" + b + "\r\n")}) {
    CHECK(documents_in("a.ndjson", saved) == Texts{"aé\r\n", "b"});
  }
}

TEST_CASE("A small file that unpacks past the limit is refused in little memory",
          "[datasets][sources][.slow]") {
  const std::string name = GENERATE("a.txt.gz", "a.jsonl.gz");
  const std::string message = name == "a.txt.gz" ? "at most 1 GiB" : "longer than 256 MiB";
  const std::string mebibyte = gzip(std::string(1 << 20, 'a'));
  std::string packed;
  for (int i = 0; i < 1500; ++i) packed += mebibyte;
  reset_peak_memory(at::kCPU);
  const uint64_t before = peak_memory_bytes(at::kCPU);
  REQUIRE_REFUSED(documents_in(name, packed), message);
  CHECK(peak_memory_bytes(at::kCPU) < before + (uint64_t{800} << 20));
}

TEST_CASE("A long packed document is read whole", "[datasets][sources][.slow]") {
  const std::string text(5 << 20, 'a');
  const bool same = documents_in("a.txt.gz", gzip(text)) == Texts{text};
  CHECK(same);
}

TEST_CASE("A bad line is named by its number", "[datasets][sources]") {
  const auto [line, message] = GENERATE(table<std::string, std::string>({
      {R"({"text": "cut)", "expected one JSON object; at column"},
      {R"({"text": 5})", "expected a string in \"text\", found a number"},
      {R"({"text": ["a"]})", "expected a string in \"text\", found an array"},
      {R"([{"text": "a"}])", "expected one JSON object, found an array"},
      {R"({"id": 1, "url": ""})", "expected the key \"text\", found id, url"},
      {"{\"a\": " + std::string(100000, '['), "nested more than 64 deep"},
  }));
  const std::string lines = json_lines(random_documents(1400)) + "\n" + line + "\n";
  REQUIRE_REFUSED(documents_in("a.jsonl", lines, 100000), "a.jsonl:1402: " + message);
  REQUIRE_REFUSED(documents_in("a.jsonl.zst", zstd(lines)), "a.jsonl.zst:1402: " + message);
}

TEST_CASE("A bad byte is named by its place, whichever shard meets it", "[datasets][sources]") {
  const std::string before = json_lines(random_documents(3000)) + R"({"text": ")";
  REQUIRE_REFUSED(
      documents_in("a.jsonl", before + "\xFF\"}\n", 100000),
      fmt::format("a.jsonl: invalid UTF-8 on line 3001: found 0xFF at byte {}", before.size()));
}

TEST_CASE("JSON Lines in UTF-16 are streamed, and joined files keep their marks",
          "[datasets][sources]") {
  Texts documents;
  for (int i = 0; i < 300; ++i) documents.push_back(fmt::format("document {}", i));
  CHECK(documents_in("a.jsonl", utf16(json_lines(documents)), 1025) == documents);
  std::string joined;
  for (const std::string& document : documents) joined += "\xEF\xBB\xBF" + json_lines({document});
  CHECK(documents_in("a.jsonl", joined, 1024) == documents);
}

TEST_CASE("What Python's json.dumps writes is read", "[datasets][sources]") {
  const std::string a = R"({"text": "cut \ud83d here", "score": NaN})";
  const std::string b = R"({"low": -Infinity, "text": "NaN \ud83d\ude42\ude42", "high": Infinity})";
  const std::string c = R"({"text": NaN})";  // An empty cell of pandas.
  const Texts expected{"cut \uFFFD here", "NaN 🙂\uFFFD"};
  CHECK(documents_in("a.jsonl", a + "\n" + b + "\n" + c) == expected);
  CHECK(documents_in("a.json", "[" + a + ", " + b + ", " + c + "]") == expected);
  CHECK(documents_in("a.json", R"(["one, ]", "two"])") == Texts{"one, ]", "two"});
  CHECK(documents_in("a.json", "{\n \"text\": \"one\"\n}\n{\n \"text\": \"two\"\n}") ==
        Texts{"one", "two"});
}

TEST_CASE("A JSON list gives its documents, and names a bad one", "[datasets][sources]") {
  const Texts documents = random_documents(100);
  Json list = Json::array();
  for (const std::string& document : documents) list.push_back({{"text", document}});
  const Folder folder;
  folder.write("source/a.json", list.dump(2));
  folder.write("source/classes.json", R"(["cat", "dog"])");
  prepare_text(options_for(folder / "source", folder / "data"));
  CHECK(stored_documents(folder / "data") == documents);
  CHECK(documents_in("a.json.gz", gzip(list.dump()), 1024) == documents);
  list[70]["text"] = 5;
  REQUIRE_REFUSED(documents_in("a.json", list.dump(2)), "a.json:212: record 71: expected a string");
  REQUIRE_REFUSED(documents_in("a.json", R"([{"text": "a"},)"), "truncated");
}

TEST_CASE("A line that is only the end-of-text mark divides a text", "[datasets][sources]") {
  const Texts expected{"one\n", "two <|endoftext|>\n\n<|endoftext|> three\n"};
  const std::string clean = expected[0] + "<|endoftext|>\n" + expected[1];
  for (const std::string& saved :
       {clean, clean + "<|endoftext|>", "<|endoftext|>\n" + clean + " <|endoftext|> \n\n",
        gzip(clean), utf16(clean)}) {
    CHECK(documents_in("a.txt", saved) == expected);
  }
}

TEST_CASE("Separators and line ends may lie across reads", "[datasets][sources]") {
  constexpr size_t kRead = 256 << 10;
  for (const size_t before : {0, 1, 2, 3, 9, 15, 16, 17}) {
    const std::string first(kRead - before, 'a');
    const bool divided =
        documents_in("a.txt", first + "\r\n<|endoftext|>\r\nb") == Texts{first + "\n", "b"};
    CHECK(divided);
  }
  const std::string one_line = std::string(kRead, 'a') + "<|endoftext|>\nb";
  const bool whole = documents_in("a.txt", one_line) == Texts{one_line};
  CHECK(whole);
}

#ifdef PHASOR_PARQUET

TEST_CASE("A table gives its text column however it was saved", "[datasets][sources]") {
  const Texts expected{"a, said \"he\"", "two\nlines", "007", "NA"};
  const std::string clean = "id,text\n1,\"a, said \"\"he\"\"\"\n2,\"two\nlines\"\n3,007\n4,\n5,NA";
  const std::string windows =
      "\r\nText;id\r\n\"a, said \"\"he\"\"\";1\r\n\r\n\"two\r\nlines\";2\r\n007;3\r\nNA;4\r\n \r\n";
  for (const std::string& saved :
       {clean, clean + "\n", "\xEF\xBB\xBF" + clean, gzip(clean), windows, utf16(windows)}) {
    CHECK(documents_in("a.CSV", saved) == expected);
  }
  CHECK(documents_in("a.tsv", "n\ttext\n1\ta, b\n") == Texts{"a, b"});
  CHECK(documents_in("a.tsv", "text\na, b\n") == Texts{"a, b"});
}

TEST_CASE("Rows of a table may be longer than a read", "[datasets][sources]") {
  Texts documents = random_documents(200);
  documents[50] = std::string(200000, '\n');
  std::string table = "body,n\n";
  for (std::string& document : documents) {
    std::erase(document, '"');
    table += "\"" + document + "\",1\n";
  }
  const Folder folder;
  folder.write("source/a.csv", table);
  folder.write("source/sizes.csv", "file,bytes\na.csv,9,9\n");
  prepare_text({.sources = {folder / "source"},
                .out = folder / "data",
                .val_fraction = 0,
                .text_field = "body",
                .shard_bytes = 1024});
  CHECK(stored_documents(folder / "data") == documents);
}

TEST_CASE("A table that falls apart is refused at its row", "[datasets][sources]") {
  REQUIRE_REFUSED(documents_in("a.csv", "id,body\n1,a\n"), "found id, body; --text-field");
  REQUIRE_REFUSED(documents_in("a.csv", "id,text\n1,a\n2,b,c\n"), "Row #3: Expected 2 columns");
  REQUIRE_REFUSED(documents_in("a.csv", "id,text\n1,a\n2,\"b\n3,c\n"), "row 3 does not end");
  REQUIRE_REFUSED(documents_in("a.csv", "id,text\n1,caf\xE9\n"), "invalid UTF-8 on line 2");
}

#else

TEST_CASE("A build without Arrow says so", "[datasets][sources]") {
  REQUIRE_REFUSED(documents_in("a.csv", "text\na\n"), "-DPHASOR_PARQUET=ON");
  REQUIRE_REFUSED(documents_in("a.arrow", "ARROW1"), "-DPHASOR_PARQUET=ON");
}

#endif

TEST_CASE("The same documents have one fingerprint in any format", "[datasets][sources]") {
  const Folder folder;
  const Texts documents = random_documents(50);
  std::string lines;
  for (size_t i = 0; i < documents.size(); ++i) {
    folder.write(fmt::format("files/{:02}.txt", i), documents[i]);
    lines += Json{{"content", documents[i]}}.dump() + "\n";
  }
  prepare_text({.sources = {folder / "files"}, .out = folder / "a"});
  prepare_text({.sources = {folder.write("all.jsonl", lines)},
                .out = folder / "b",
                .text_field = "content",
                .shard_bytes = 2048});
  CHECK(TextDataset(folder / "a").fingerprint() == TextDataset(folder / "b").fingerprint());
}

}  // namespace phasor::test
