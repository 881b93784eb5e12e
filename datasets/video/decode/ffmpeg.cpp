#include "datasets/video/decode/ffmpeg.h"

#ifdef PHASOR_FFMPEG

#include <dlfcn.h>

#include "datasets/video/decode/frames.h"
#include "platform/core/installation.h"

namespace phasor::ffmpeg {
namespace {

/// The major version of the headers, as installed with the program or found by the build, or else
/// from the loader's path. It stays loaded.
void* open_library(std::string_view part, int major) {
  const std::string name = fmt::format("lib{}.so.{}", part, major);
  std::string first_reason;
  const std::optional<fs::path> bundle = bundled_runtime();
  for (const fs::path& path :
       {(bundle ? *bundle / "lib" : fs::path(PHASOR_FFMPEG_FOLDER)) / name, fs::path(name)}) {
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
  // Within a major version, only later libraries fit the headers.
  for (const auto& [name, built] : {std::pair{"avutil_version", LIBAVUTIL_VERSION_INT},
                                    {"swscale_version", LIBSWSCALE_VERSION_INT},
                                    {"avcodec_version", LIBAVCODEC_VERSION_INT},
                                    {"avformat_version", LIBAVFORMAT_VERSION_INT}}) {
    const unsigned found = reinterpret_cast<unsigned (*)()>(find(name))();
    if (std::cmp_less(AV_VERSION_MINOR(found), AV_VERSION_MINOR(built)))
      throw NoVideoDecoder(
          fmt::format("cannot load FFmpeg: its {} is {}.{}, older than the {}.{} of this build",
                      name, AV_VERSION_MAJOR(found), AV_VERSION_MINOR(found),
                      AV_VERSION_MAJOR(built), AV_VERSION_MINOR(built)));
  }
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
