#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "datasets/text/readers/format_readers.h"
#include "platform/core/json.h"

namespace phasor {
namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kKeysShown = 12;

class Finder final : public nlohmann::json_sax<Json> {
 public:
  Finder(const std::string& key, bool may_be_bare) : key_(&key), may_be_bare_(may_be_bare) {}

  JsonLine result() && {
    if (line_.problem.empty() && !found_) {
      line_.problem =
          fmt::format("expected the key \"{}\", found {}; --text-field names another", *key_,
                      keys_.empty() ? "none" : fmt::to_string(fmt::join(keys_, ", ")));
    }
    return std::move(line_);
  }

  bool null() override { return wanted_ ? take({}) : other("null"); }
  bool string(std::string& text) override {
    return wanted_ || (may_be_bare_ && depth_ == 0) ? take(std::move(text)) : other("a string");
  }
  bool boolean(bool /*value*/) override { return other("a boolean"); }
  bool number_integer(int64_t /*value*/) override { return other("a number"); }
  bool number_unsigned(uint64_t /*value*/) override { return other("a number"); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return other("a number");
  }
  bool binary(Json::binary_t& /*value*/) override { return other("bytes"); }
  bool start_object(size_t /*size*/) override {
    return (depth_ == 0 || other("an object")) && enter();
  }
  bool start_array(size_t /*size*/) override { return other("an array") && enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    wanted_ = depth_ == 1 && name == *key_;
    if (depth_ == 1 && !found_ && !wanted_ && keys_.size() < kKeysShown) {
      keys_.push_back(name.substr(0, 40));
    }
    return true;
  }

  bool parse_error(size_t column, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read"));
    const size_t dash = reason.find(" - ");
    reason.remove_prefix(dash == std::string_view::npos ? reason.find("] ") + 2 : dash + 3);
    return refuse(fmt::format("expected one JSON object; at column {}: {:.200}", column, reason));
  }

 private:
  bool refuse(std::string problem) {
    line_.problem = std::move(problem);
    return false;
  }

  bool take(std::string document) {
    line_.document = std::move(document);
    wanted_ = false;
    return found_ = true;
  }

  bool other(std::string_view what) {
    if (wanted_) return refuse(fmt::format("expected a string in \"{}\", found {}", *key_, what));
    if (depth_ > 0) return true;
    return refuse(fmt::format("expected one JSON object, found {}", what));
  }

  bool enter() {
    return ++depth_ <= kMaxDepth || refuse(fmt::format("nested more than {} deep", kMaxDepth));
  }

  bool leave() {
    --depth_;
    return true;
  }

  const std::string* key_;
  bool may_be_bare_;
  JsonLine line_;
  std::vector<std::string> keys_;
  int depth_ = 0;
  bool wanted_ = false;
  bool found_ = false;
};

}  // namespace

JsonLine parse_json_line(std::string_view line, const std::string& key, bool may_be_bare) {
  const auto parse = [&](std::string_view json) {
    Finder finder(key, may_be_bare);
    Json::sax_parse(json, &finder);
    return std::move(finder).result();
  };
  JsonLine parsed = parse(line);
  if (parsed.problem.empty()) return parsed;
  // Few lines need this, so the others are spared a pass.
  const std::optional<std::string> standard = as_standard_json(line);
  return standard ? parse(*standard) : parsed;
}

}  // namespace phasor
