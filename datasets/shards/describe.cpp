#include "datasets/shards/describe.h"

#include "datasets/shards/dataset.h"

namespace phasor {

bool is_dataset(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::exists(path / kManifestFile, unreadable)) {
    return fs::is_directory(path / kWorkFolder, unreadable);
  }
  const Json manifest = read_json(path / kManifestFile);
  return manifest.contains("format") && manifest["format"] == kDatasetFormat;
}

Json describe_dataset(const fs::path& folder, bool verify) {
  const Dataset dataset(folder);
  if (verify) dataset.verify();
  const Manifest& manifest = dataset.manifest();
  Json description{{"kind", manifest.kind},
                   {"fingerprint", manifest.fingerprint()},
                   {"properties", manifest.properties},
                   {"fields", manifest.field_types()},
                   {"verified", verify}};
  for (const auto& [name, shards] : manifest.splits) {
    description["splits"][name] = manifest.totals(name);
  }
  return description;
}

}  // namespace phasor
