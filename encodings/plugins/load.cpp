#include "encodings/plugins/load.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstring>

#include "encodings/core/registry.h"
#include "encodings/plugins/stamp.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr uint64_t kMaxBytes = uint64_t{1} << 30;
constexpr std::string_view kLabel = PHASOR_STAMP_LABEL;

void check_stamp(const std::string& bytes, const fs::path& path) {
  const size_t label = bytes.find(kLabel);
  if (!bytes.starts_with("\177ELF") || label == std::string::npos) {
    fail("{} is not a plug-in; expected a library that includes encodings/plugin.h", path);
  }
  // The loader would crash on a file that ends early. The table of sections is its last part.
  Elf64_Ehdr header{};
  std::memcpy(&header, bytes.data(), std::min(sizeof(header), bytes.size()));
  if (header.e_shoff + (uint64_t{header.e_shnum} * header.e_shentsize) > bytes.size()) {
    fail("{} is truncated; copy or build it again", path);
  }
  const std::string_view stamp = bytes.c_str() + label + kLabel.size();
  if (stamp != PHASOR_INTERFACE) {
    fail("{} was built for {:.60}, and this Phasor has {}; build it again against this Phasor",
         path, stamp, PHASOR_INTERFACE);
  }
}

void check_name(const std::string& name, const fs::path& path) {
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    fail("{} names an encoding \"{}\"; expected only a to z, digits and _", path, name);
  }
  if (const auto known = encoding_kinds().find(name); known != encoding_kinds().end()) {
    fail("{} has an encoding named {}, and so has {}; rename it", path, name,
         known->second.plugin.empty() ? "Phasor itself" : known->second.plugin.string());
  }
}

}  // namespace

std::string load_plugin(const fs::path& path) {
  // The checksum of the loaded code by path, even if the file has been rebuilt since.
  static std::map<fs::path, std::string> loaded;
  if (const auto known = loaded.find(path); known != loaded.end()) return known->second;
  const std::string bytes = read_file(path, kMaxBytes);
  const std::string checksum = checksum_of(bytes);
  if (std::ranges::none_of(loaded, [&](const auto& other) { return other.second == checksum; })) {
    check_stamp(bytes, path);
    const void* library = nullptr;
    auto kinds =
        catch_registrations([&] { library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); });
    if (library == nullptr) fail("{} does not load: {}", path, dlerror());
    if (kinds.empty()) fail("{} holds no EncodingRegistration", path);
    for (auto& [name, kind] : kinds) {
      check_name(name, path);
      kind.plugin = path;
      kind.checksum = checksum;
      register_encoding(name, kind);
    }
  }
  return loaded[path] = checksum;
}

EncodingChoice load_encoding_choice(Config& config) {
  for (const fs::path& plugin : config.read<EncodingChoice>().plugins) {
    try {
      load_plugin(plugin);
    } catch (const UserError& error) {
      config.refuse("plugins", fmt::format("cannot be used: {}", error.what()));
    }
  }
  return read_encoding_choice(config);
}

void require_listed_plugins(const EncodingChoice& choice, const Config& config) {
  for (const auto& [part, checksum] : choice.plugin_checksums()) {
    if (std::ranges::count(choice.plugins, checksum, load_plugin) > 0) continue;
    config.refuse("encoding.name",
                  fmt::format("needs {} among its plugins", encoding_kinds().at(part).plugin));
  }
}

}  // namespace phasor
