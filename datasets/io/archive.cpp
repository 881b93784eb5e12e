#include "datasets/io/archive.h"

#include "platform/core/error.h"

#ifdef PHASOR_ARCHIVES

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <exception>
#include <functional>

#include "datasets/io/byte_stream.h"

namespace phasor {
namespace {

constexpr int64_t kArchiveBlockBytes = int64_t{16} << 10;
constexpr int64_t kMostPaddingBytes = int64_t{2} << 20;
constexpr int64_t kMemberStepBytes = int64_t{1} << 20;

/// libarchive converts names to the thread's character set, and loses those that do not fit.
class Utf8Names {
 public:
  Utf8Names() : before_(uselocale(utf8())) {}
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { uselocale(before_); }

 private:
  static locale_t utf8() {
    static locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t before_;
};

}  // namespace

struct Archive::State {
  fs::path origin;
  /// Gives the next block, where libarchive does not read the file itself.
  std::function<std::string()> fill;
  std::string block;
  int64_t filled = 0;  // Bytes, up to the end of `block`.
  std::exception_ptr fill_error;
  int64_t members = 0;
  int64_t unread = 0;  // Of the current member.
  std::unique_ptr<archive, int (*)(archive*)> handle{archive_read_new(), archive_read_free};

  [[noreturn]] void refuse() const {
    if (fill_error) std::rethrow_exception(fill_error);
    const char* reason = archive_error_string(handle.get());
    fail("{}: not a readable tar or zip file; is it truncated or damaged? ({})", origin,
         reason != nullptr ? reason : "it ends early");
  }

  void open_stream() {
    archive_read_support_format_tar(handle.get());
    const auto next_block = [](archive*, void* data, const void** bytes) -> la_ssize_t {
      State& state = *static_cast<State*>(data);
      try {
        state.block = state.fill();
      } catch (...) {
        state.fill_error = std::current_exception();
        return ARCHIVE_FATAL;
      }
      state.filled += std::ssize(state.block);
      *bytes = state.block.data();
      return std::ssize(state.block);
    };
    if (archive_read_open(handle.get(), this, nullptr, next_block, nullptr) != ARCHIVE_OK) refuse();
  }

  void check_end() const {
    // libarchive accepts a tar file that is cut between two members.
    const bool is_tar =
        (archive_format(handle.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
    const int64_t end = archive_filter_bytes(handle.get(), 0);
    if (is_tar && end == archive_read_header_position(handle.get())) {
      fail("{}: truncated: expected a tar file's closing block, found the end after {} bytes",
           origin, end);
    }
    if (is_tar) check_padding(end);
  }

  /// libarchive stops at the first block of zeros, so a hole or a second archive would go unseen.
  /// This also reads a compressed stream up to its checksum.
  void check_padding(int64_t end) const {
    std::string rest =
        fill ? block.substr(block.size() - std::min<size_t>(block.size(), filled - end))
             : InputFile(origin).read_up_to(end, kMostPaddingBytes + 1);
    for (std::string more;
         fill && std::ssize(rest) <= kMostPaddingBytes && !(more = fill()).empty();)
      rest += more;
    if (std::ssize(rest) <= kMostPaddingBytes && rest.find_first_not_of('\0') == std::string::npos)
      return;
    fail(
        "{}: damaged, unfinished, or several tar files in one: it goes on after its closing block "
        "at byte {}",
        origin, end);
  }
};

Archive::Archive(const fs::path& path) : state_(std::make_unique<State>()) {
  state_->origin = path;
  if (const auto stream = std::make_shared<ByteStream>(path); stream->compressed()) {
    state_->fill = [stream] {
      std::string block;
      stream->read(block, kArchiveBlockBytes);
      return block;
    };
    state_->open_stream();
    return;
  }
  archive* handle = state_->handle.get();
  // One format only: the zip reader would also find a zip file that is a tar file's last member.
  if (InputFile(path).read_up_to(0, 4) == "PK\3\4") {
    archive_read_support_format_zip_seekable(handle);
  } else {
    archive_read_support_format_tar(handle);
  }
  if (archive_read_open_filename(handle, path.c_str(), kArchiveBlockBytes) != ARCHIVE_OK) {
    state_->refuse();
  }
}

Archive::Archive(Archive& outer, const fs::path& origin) : state_(std::make_unique<State>()) {
  state_->origin = origin;
  state_->fill = [&outer] { return outer.read(kMemberStepBytes); };
  state_->open_stream();
}

std::optional<ArchiveMember> Archive::next() {
  const Utf8Names names;
  archive_entry* entry = nullptr;
  do {
    const int status = archive_read_next_header(state_->handle.get(), &entry);
    if (status == ARCHIVE_EOF) {
      state_->check_end();
      return std::nullopt;
    }
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) state_->refuse();
  } while (archive_entry_filetype(entry) == AE_IFDIR);
  const char* stored = archive_entry_pathname(entry);
  if (stored == nullptr) state_->refuse();
  std::string_view name = stored;
  while (name.starts_with("./") || name.starts_with('/')) name.remove_prefix(1);
  state_->unread = std::max<int64_t>(0, archive_entry_size(entry));
  return ArchiveMember{
      std::string(name), state_->unread, state_->members++,
      archive_entry_filetype(entry) == AE_IFLNK || archive_entry_hardlink(entry) != nullptr};
}

std::string Archive::read(int64_t most) {
  std::string bytes;
  // In steps, since a header may claim any size. Asking for one byte too many makes libarchive
  // reach the member's end, where it compares a zip file's checksum.
  while (std::ssize(bytes) < most) {
    const int64_t have = std::ssize(bytes);
    const int64_t step = std::min(most - have, std::min(state_->unread, kMemberStepBytes) + 1);
    bytes.resize(have + step);
    const int64_t got = archive_read_data(state_->handle.get(), &bytes[have], step);
    if (got < 0) state_->refuse();
    bytes.resize(have + got);
    state_->unread = std::max<int64_t>(0, state_->unread - got);
    if (got == 0) break;
  }
  return bytes;
}

}  // namespace phasor

#else

namespace phasor {

struct Archive::State {
  fs::path origin;

  [[noreturn]] void refuse() const {
    fail("{}: this build reads no archives; unpack it, or build with -DPHASOR_ARCHIVES=ON", origin);
  }
};

Archive::Archive(const fs::path& path) { State{path}.refuse(); }
Archive::Archive(Archive& /*outer*/, const fs::path& origin) { State{origin}.refuse(); }
std::optional<ArchiveMember> Archive::next() { state_->refuse(); }
std::string Archive::read(int64_t /*most*/) { state_->refuse(); }

}  // namespace phasor

#endif

phasor::Archive::~Archive() = default;
