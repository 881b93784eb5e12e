#include "datasets/video/ffmpeg.h"

#ifdef PHASOR_FFMPEG

#include <dlfcn.h>

#include "datasets/video/frames.h"

namespace phasor::ffmpeg {
namespace {

/// The major version of the headers, from the folder of the build or else from the loader's path.
/// It stays loaded.
void* open_library(std::string_view part, int major) {
  const std::string name = fmt::format("lib{}.so.{}", part, major);
  std::string first_reason;
  for (const fs::path& path : {fs::path(PHASOR_FFMPEG_FOLDER) / name, fs::path(name)}) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
    if (first_reason.empty()) first_reason = dlerror();
  }
  throw NoVideoDecoder(fmt::format(
      "cannot load FFmpeg: {}; install it there, or add the folder of {} to LD_LIBRARY_PATH",
      first_reason, name));
}

Api load_api() {
  const std::array libraries{open_library("avutil", LIBAVUTIL_VERSION_MAJOR),
                             open_library("swscale", LIBSWSCALE_VERSION_MAJOR),
                             open_library("avcodec", LIBAVCODEC_VERSION_MAJOR),
                             open_library("avformat", LIBAVFORMAT_VERSION_MAJOR)};
  const auto find = [&](const char* name) {
    for (void* library : libraries) {
      if (void* function = dlsym(library, name)) return function;
    }
    throw NoVideoDecoder(fmt::format("cannot load FFmpeg: its libraries lack {}", name));
  };
  Api api;
#define PHASOR_FIND(name) api.name = reinterpret_cast<decltype(api.name)>(find(#name));
  PHASOR_FFMPEG_FUNCTIONS(PHASOR_FIND)
#undef PHASOR_FIND
  api.av_log_set_level(AV_LOG_QUIET);
  return api;
}

}  // namespace

const Api& api() {
  static const Api kApi = load_api();
  return kApi;
}

}  // namespace phasor::ffmpeg

#endif
