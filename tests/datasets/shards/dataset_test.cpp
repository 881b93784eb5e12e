#include "datasets/shards/dataset.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <numeric>

#include "datasets/io/bytes.h"
#include "datasets/io/threads.h"
#include "tests/datasets/sample_text.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

/// Records like those of images: any number of bytes, and one label.
void write_pictures(const fs::path& folder, const Texts& pictures, size_t per_shard) {
  create_folder(folder);
  Manifest manifest{.kind = "images",
                    .fields = {{"label", ValueType::Int64}, {"image", ValueType::UInt8}}};
  for (size_t first = 0; first < pictures.size(); first += per_shard) {
    ShardWriter shard(manifest.fields);
    for (size_t i = first; i < std::min(pictures.size(), first + per_shard); ++i) {
      shard.add({{"image", pictures[i]}, {"label", bytes_of(std::vector<size_t>{i})}});
    }
    const fs::path path = folder / fmt::format("train-{}.h5", first / per_shard);
    manifest.splits["train"].push_back(shard.write(partial_path(path), path));
  }
  write_manifest(folder, manifest);
}

std::string fingerprint_of(const Texts& pictures, size_t per_shard) {
  const Folder folder;
  write_pictures(folder.path(), pictures, per_shard);
  return Dataset(folder.path()).manifest().fingerprint();
}

int64_t open_descriptors() {
  const fs::directory_iterator entries("/proc/self/fd");
  return std::distance(fs::begin(entries), fs::end(entries));
}

}  // namespace

TEST_CASE("Records of several fields and any length come back as written", "[datasets][shards]") {
  const Folder folder;
  Texts pictures = random_documents(20, 2000);
  pictures[3] = pictures[6] = pictures[7] = pictures[8] = "";  // One shard holds no byte.
  write_pictures(folder.path(), pictures, 3);
  const Dataset dataset(folder.path());
  const FieldReader images = dataset.field("train", "image");
  const FieldReader labels = dataset.field("train", "label");
  REQUIRE(images.record_count() == 20);
  for (int64_t i = 0; i < 20; ++i) {
    CHECK(images.record(i) == pictures[i]);
    CHECK(number_at<int64_t>(labels.record(i), 0) == i);
  }
  const std::string stream = std::accumulate(pictures.begin(), pictures.end(), std::string());
  for (int64_t first = 0; first + 9000 < std::ssize(stream); first += 4095) {
    CHECK(images.values(first, 9000) == stream.substr(first, 9000));
  }
  CHECK_THROWS_AS(images.record(20), std::out_of_range);
  CHECK_THROWS_AS(images.values(std::ssize(stream) - 1, 2), std::out_of_range);
  REQUIRE_REFUSED(dataset.field("train", "tokens"), "no field \"tokens\"");
  CHECK(describe_dataset(folder.path(), true)["splits"]["train"]["values"]["image"] ==
        stream.size());
}

TEST_CASE("The fingerprint follows the records, not how shards divide them", "[datasets][shards]") {
  const std::string fingerprint = fingerprint_of({"ab", "c", "d", "e", "f"}, 5);
  CHECK(fingerprint_of({"ab", "c", "d", "e", "f"}, 1) == fingerprint);
  CHECK(fingerprint_of({"ab", "c", "d", "e", "f"}, 3) == fingerprint);
  CHECK(fingerprint_of({"ab", "c", "d", "e", "g"}, 5) != fingerprint);
  CHECK(fingerprint_of({"ab", "d", "c", "e", "f"}, 5) != fingerprint);
  CHECK(fingerprint_of({"a", "bc", "d", "e", "f"}, 5) != fingerprint);
}

TEST_CASE("A missing, truncated or foreign shard is named", "[datasets][shards]") {
  const Folder folder;
  write_pictures(folder.path(), {"one", "two"}, 1);
  const fs::path shard = folder / "train-1.h5";
  SECTION("missing") {
    fs::remove(shard);
    REQUIRE_REFUSED(Dataset(folder.path()),
                    "train-1.h5: this shard is in the manifest but missing");
  }
  SECTION("truncated") {
    const auto size = fs::file_size(shard);
    fs::resize_file(shard, 100);
    REQUIRE_REFUSED(
        Dataset(folder.path()),
        fmt::format("train-1.h5: this shard is truncated: expected {} bytes, found 100", size));
  }
  SECTION("another of the same size") {
    fs::copy_file(folder / "train-0.h5", shard, fs::copy_options::overwrite_existing);
    const Dataset dataset(folder.path());
    REQUIRE_REFUSED(dataset.field("train", "image").record(1), "train-1.h5: not the shard");
  }
}

TEST_CASE("A changed byte fails verification, and never reads as other data",
          "[datasets][shards]") {
  const Folder folder;
  const Texts pictures = random_documents(4, 600);
  write_pictures(folder.path(), pictures, 4);
  const fs::path shard = folder / "train-0.h5";
  int refused = 0;
  for (int64_t at = 0; std::cmp_less(at, fs::file_size(shard)); at += 41) {
    flip_byte(shard, at);
    const Dataset dataset(folder.path());
    REQUIRE_REFUSED(dataset.verify(), "train-0.h5: damaged");
    try {
      for (int64_t i = 0; i < 4; ++i) {
        const bool right = dataset.field("train", "image").record(i) == pictures[i];
        REQUIRE(right);
      }
    } catch (const UserError&) {
      ++refused;
    }
    flip_byte(shard, at);
  }
  CHECK(refused > 100);
}

TEST_CASE("A manifest that is absent, edited or newer is refused", "[datasets][shards]") {
  const Folder folder;
  CHECK_FALSE(is_dataset(folder.path()));
  REQUIRE_REFUSED(Dataset(folder.path()), "found no manifest.json there");
  REQUIRE_REFUSED(Dataset(folder / "absent"), "found nothing");
  write_pictures(folder.path(), {"one", "two"}, 1);
  CHECK(is_dataset(folder.path()));
  const Json manifest = read_json(folder / "manifest.json");
  const auto open_with = [&](const char* place, const Json& value) {
    Json edited = manifest;
    edited[Json::json_pointer(place)] = value;
    write_json(folder / "manifest.json", edited);
    const Dataset dataset(folder.path());
  };
  REQUIRE_REFUSED(open_with("/version", 2), "version 2");
  REQUIRE_REFUSED(open_with("/splits/train/shards/0/records", 2), "damaged or edited");
  REQUIRE_REFUSED(open_with("/splits/train/shards/0/records", -1), "do not fit");
  REQUIRE_REFUSED(open_with("/splits/train/shards/0/file", "../x.h5"), "in the same folder");
  REQUIRE_REFUSED(open_with("/splits/train", 3), "damaged");
  REQUIRE_REFUSED(open_with("/fields/image", "complex"), "unknown type");
}

TEST_CASE("Shards are written and read while someone else locks them", "[datasets][shards]") {
  const Folder folder;
  // HDF5 locks with flock, so with locking on this would fail as it does on NFS.
  const int held = open(folder.write("train-0.h5.partial", "").c_str(), O_RDONLY);
  REQUIRE(flock(held, LOCK_EX | LOCK_NB) == 0);
  write_pictures(folder.path(), {"one"}, 1);
  CHECK(Dataset(folder.path()).field("train", "image").record(0) == "one");
  close(held);
}

TEST_CASE("Threads write, open and read shards at once", "[datasets][shards]") {
  const Folder folder;
  const Texts pictures = random_documents(12);
  write_pictures(folder / "common", pictures, 1);
  const Dataset common(folder / "common");
  std::atomic<int> right = 0;
  for_each_index(16, 8, [&](int64_t turn) {
    write_pictures(folder / std::to_string(turn), pictures, 4);
    const Dataset own(folder / std::to_string(turn));
    for (int64_t i = 0; i < 12; ++i) {
      for (const Dataset* dataset : {&own, &common}) {
        if (dataset->field("train", "image").record(i) == pictures[i]) ++right;
      }
    }
  });
  CHECK(right == 16 * 12 * 2);
}

TEST_CASE("However many shards are read, at most 128 stay open", "[datasets][shards]") {
  const Folder folder;
  const Texts pictures = random_documents(200);
  write_pictures(folder.path(), pictures, 1);
  const int64_t before = open_descriptors();
  const Dataset dataset(folder.path());
  const FieldReader images = dataset.field("train", "image");
  for (int64_t i = 0; i < 400; ++i) REQUIRE(images.record(i % 200) == pictures[i % 200]);
  CHECK(open_descriptors() - before <= 128);
}

}  // namespace phasor::test
