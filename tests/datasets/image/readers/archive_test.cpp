#include "tests/datasets/image/readers/sample_images.h"
#include "tests/datasets/sample_text.h"

#ifdef PHASOR_ARCHIVES
#include <archive.h>
#include <archive_entry.h>
#endif

namespace phasor::test {
namespace {

using Files = std::map<std::string, std::string>;

void prepare_files(const Files& files) {
  const Folder folder;
  for (const auto& [name, content] : files) folder.write("source/" + name, content);
  prepare_images(image_options(folder));
}

}  // namespace

#ifdef PHASOR_ARCHIVES

namespace {

/// A tar file, or a zip file without compression. A member without content is a link.
std::string packed(const Files& files, int format = ARCHIVE_FORMAT_TAR_USTAR) {
  std::string bytes(1 << 16, '\0');
  size_t used = 0;
  archive* writer = archive_write_new();
  archive_write_set_format(writer, format);
  if (format == ARCHIVE_FORMAT_ZIP) archive_write_zip_set_compression_store(writer);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
  for (const auto& [name, content] : files) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, content.empty() ? AE_IFLNK : AE_IFREG);
    if (content.empty()) archive_entry_set_symlink(entry, "elsewhere");
    archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(writer, entry);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return bytes.substr(0, used);
}

std::string with_flipped_bit(std::string bytes, size_t at) {
  bytes.at(at) ^= 1;
  return bytes;
}

}  // namespace

TEST_CASE("Truncated and damaged archives are refused", "[image_sources]") {
  const Files two{{"a/1.jpg", std::string(512, 'x')}, {"b/2.jpg", std::string(512, 'y')}};
  const std::string tar = packed(two);
  const std::string tgz = gzip(tar);
  const std::string zip = packed(two, ARCHIVE_FORMAT_ZIP);
  const auto prepare = [](const std::string& name, const std::string& bytes) {
    prepare_files({{name, bytes}});
  };
  REQUIRE_REFUSED(prepare("x.tar", tar.substr(0, 700)), "truncated");
  REQUIRE_REFUSED(prepare("x.tar", tar.substr(0, 1024)), "expected a tar file's closing block");
  for (const std::string& rest : {tar, std::string(3 << 20, '\0')})
    REQUIRE_REFUSED(prepare("x.tar", tar + rest), "it goes on after its closing block");
  REQUIRE_REFUSED(prepare("x.tgz", tgz.substr(0, tgz.size() - 20)), "truncated");
  REQUIRE_REFUSED(prepare("x.tgz", with_flipped_bit(tgz, tgz.size() - 6)), "damaged compressed");
  REQUIRE_REFUSED(prepare("x.zip", zip.substr(0, zip.size() - 30)), "truncated");
  REQUIRE_REFUSED(prepare("x.zip", with_flipped_bit(zip, 300)), "CRC");
  REQUIRE_REFUSED(prepare("x.tar", packed({{"n01440764.tar", tar.substr(0, 700)}})),
                  "n01440764.tar: not a readable");
  REQUIRE_REFUSED(prepare("x.tar", "version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  REQUIRE_REFUSED(prepare("x.tar", packed({{"a/1.jpg", ""}})), "found a link");
}

TEST_CASE("Archives may be classes, but numbered shards are not", "[image_sources]") {
  const std::string tar = packed({{"1.jpg", image_spelling("one")}});
  const Folder folder;
  folder.write("source/dog.tar", tar);
  folder.write("source/cat.tar.zst", zstd(packed({{"1.jpg", image_spelling("two")}})));
  prepare_images(image_options(folder));
  CHECK(stored_labels(folder / "data", "train") == Labels{{"two", 0}, {"one", 1}});
  REQUIRE_REFUSED(prepare_files({{"shard-0.tar", tar}, {"shard-1.tar", tar}}),
                  "expected a class for each training image");
}

TEST_CASE("ILSVRC's validation tar needs the whole devkit", "[image_sources]") {
  Files files{{"ILSVRC2012_img_val.tar", packed({{"ILSVRC2012_val_00000001.JPEG", "x"}})}};
  REQUIRE_REFUSED(prepare_files(files), "add the devkit");
  files["ILSVRC2012_validation_ground_truth.txt"] = "490\n";
  REQUIRE_REFUSED(prepare_files(files), "expected the devkit's meta.mat");
}

#else

TEST_CASE("A build without archives says so", "[image_sources]") {
  REQUIRE_REFUSED(prepare_files({{"x.tar", "any"}}), "-DPHASOR_ARCHIVES=ON");
}

#endif

}  // namespace phasor::test
