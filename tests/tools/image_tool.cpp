// Lets the parity tests reach the image code. It reads a JSON list of jobs from stdin. Each decodes
// the file `in`, or a `region` of it, applies `op` with the numbers in `args`, and writes the PNG
// `out`.
#include <iostream>

#include "datasets/image/augment/colour_ops.h"
#include "datasets/image/augment/distortions.h"
#include "datasets/image/codecs/orientation.h"
#include "platform/core/json.h"

namespace phasor {
namespace {

Image run_job(const Json& job) {
  RegionChoice choose;
  if (job.contains("region")) {
    choose = [box = job["region"]](Extent) { return Region{box[0], box[1], {box[2], box[3]}}; };
  }
  const std::string bytes = read_file(job.at("in").get<std::string>(), kMaxImageBytes);
  Image image = decode_image(bytes, choose);
  const std::string op = job.value("op", "decode");
  const Json args = job.value("args", Json::array());
  const Filter filter = job.value("bilinear", false) ? Filter::Bilinear : Filter::Bicubic;
  if (op == "resize") return resize(image, {args[0], args[1]}, filter);
  if (op == "upright") return decode_upright(bytes);
  if (op == "mirror") return mirrored(image);
  if (op == "blur") gaussian_blur(image, args[0]);
  if (op == "grey") adjust_saturation(image, 0);
  for (const RandOperation& operation : rand_operations()) {
    if (operation.name == op) operation.apply(image, {args[0], args[1], filter, {124, 116, 104}});
  }
  return image;
}

}  // namespace
}  // namespace phasor

int main() try {
  for (const phasor::Json& job : phasor::Json::parse(std::cin)) {
    std::ofstream(job.at("out").get<std::string>(), std::ios::binary)
        << phasor::encode_png(phasor::run_job(job));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
