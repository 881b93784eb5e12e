#include "launch/sweep/grid.h"

#include <fmt/ranges.h>

#include <set>

#include "launch/trainer/config/run_config.h"
#include "launch/trainer/config/task_registry.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr size_t kMostPoints = 10000;

/// The values that one coordinate takes, each with what it sets.
struct GridAxis {
  std::string key;
  std::vector<std::pair<std::string, Settings>> values;
};

std::string coordinate_text(const std::string& key, const Value& value) {
  return key == "encoding.name" ? to_lower(plain_text(value)) : plain_text(value);
}

void add_value(GridAxis& axis, const std::string& text, Settings settings,
               const std::string& origin) {
  if (std::ranges::count(axis.values, text, [](const auto& value) { return value.first; }) > 0) {
    fail("{}: the {} {} stands twice", origin, axis.key, text);
  }
  if (axis.values.size() == kMostPoints) fail("{}: makes over {} points", origin, kMostPoints);
  axis.values.emplace_back(text, std::move(settings));
}

GridAxis take_variants(Settings& settings) {
  GridAxis axis{kVariant};
  for (auto& [origin, own] : extract_tables(settings, "sweep.variant")) {
    const auto name = own.extract("name");
    const auto* text = name ? name.mapped().value.as<std::string>() : nullptr;
    if (text == nullptr || trim(*text).empty()) {
      fail("{}: a [[sweep.variant]] needs a name, as in name = \"yarn\"", origin);
    }
    add_value(axis, *text, own, origin);
  }
  return axis;
}

GridAxis grid_axis(const std::string& key, const Setting& setting, const GridAxis& variants) {
  const auto* list = setting.value.as<Value::List>();
  if (list == nullptr || list->empty()) {
    fail("{}: sweep.grid's {} = {:.100}; expected a list of one or more values", setting.origin,
         key, to_toml(setting.value));
  }
  for (const auto& [name, own] : variants.values) {
    if (!own.contains(key)) continue;
    fail("{}: the variant {} sets {}, which is in sweep.grid too", own.at(key).origin, name, key);
  }
  GridAxis axis{key};
  for (const Value& value : *list) {
    add_value(axis, coordinate_text(key, value), {{key, {value, setting.origin, setting.folder}}},
              setting.origin);
  }
  return axis;
}

/// The first one changes fastest.
std::vector<GridAxis> take_axes(Settings& settings) {
  const GridAxis variants = take_variants(settings);
  std::vector<GridAxis> axes;
  for (const auto& [key, setting] : extract(settings, "sweep.grid.")) {
    axes.push_back(grid_axis(key, setting, variants));
  }
  std::ranges::stable_sort(axes, {}, [](const GridAxis& axis) {
    return axis.key == "encoding.name" ? 0 : axis.key == "seed" ? 2 : 1;
  });
  if (!variants.values.empty()) axes.insert(axes.begin(), variants);
  return axes;
}

void narrow(std::vector<GridAxis>& axes, const Settings& overrides) {
  for (GridAxis& axis : axes) {
    if (const auto chosen = overrides.find(axis.key); chosen != overrides.end()) {
      axis.values = {{coordinate_text(axis.key, chosen->second.value), {}}};
    }
    for (const auto& [name, own] : axis.values) {
      for (const auto& [key, setting] : own) {
        if (overrides.contains(key)) log::warn("--set {} overrides what {} sets", key, name);
      }
    }
  }
}

std::vector<Point> cross(const std::vector<GridAxis>& axes, const Settings& base,
                         const Settings& overrides, const fs::path& file) {
  size_t count = 1;
  for (const GridAxis& axis : axes) {
    count *= axis.values.size();
    if (count > kMostPoints) fail("{}: the sweep has over {} points", file, kMostPoints);
  }
  std::vector<Point> points(count);
  for (size_t index = 0; index < count; ++index) {
    Point& point = points[index];
    point.settings = base;
    size_t rest = index;
    for (const GridAxis& axis : axes) {
      const auto& [text, own] = axis.values[rest % axis.values.size()];
      rest /= axis.values.size();
      point.coordinates[axis.key] = text;
      point.settings = overlay(std::move(point.settings), own);
    }
    point.settings = overlay(std::move(point.settings), overrides);
  }
  return points;
}

void check_tuned_keys(const Sweep& sweep, const std::vector<GridAxis>& axes, const Config& config) {
  std::vector<std::string> keys;
  for (const GridAxis& axis : axes) {
    if (axis.key != kVariant) keys.push_back(axis.key);
  }
  for (const std::string& key : sweep.options.tune) {
    const auto refuse = [&](const std::string& why) {
      config.refuse("sweep.tune", fmt::format("names {}, which {}", key, why));
    };
    if (std::ranges::count(sweep.options.tune, key) > 1) refuse("stands twice");
    if (key == "seed") refuse("would keep the luckiest run of each arm");
    const auto is_size = [&](const auto& named) { return key == named.second.size_key; };
    if (key == "task" || key == "data.path" || key == "data.weights" || key == "data.documents" ||
        key.starts_with("eval.") || std::ranges::any_of(task_kinds(), is_size))
      refuse("changes what is scored, so that its trials cannot be compared");
    if (std::ranges::count(keys, key) == 0)
      refuse(fmt::format("is no key of sweep.grid; those are [{}]", fmt::join(keys, ", ")));
  }
  const auto evaluates = [](const Point& point) { return point.settings.contains(kEvaluateKey); };
  if (!sweep.options.tune.empty() && std::ranges::any_of(sweep.points, evaluates)) {
    config.refuse("sweep.tune",
                  "chooses among runs that train, and sweep.evaluate trains none; set it to []");
  }
}

}  // namespace

void SweepOptions::declare(Keys& keys) {
  keys.add("sweep.baseline", baseline,
           "The variant, encoding or key=value to compare the others with");
  keys.add("sweep.ranks_per_run", ranks_per_run, "The size of each group of ranks")
      .between(1, 1 << 16);
  keys.add(kEvaluateKey, evaluate, "Only evaluate this run, checkpoint or imported model");
  keys.add("sweep.tune", tune,
           "Grid keys whose best value each arm chooses on validation data, with the first seed");
  keys.add("sweep.extend", extend,
           "How many values an arm may add to a tuned key whose best is at the grid's edge")
      .between(0, 10)
      .only_if("sweep.tune names a key", [this] { return !tune.empty(); });
}

std::optional<std::string> Point::value_of(const std::string& key) const {
  if (coordinates.contains(key)) return coordinates.at(key);
  if (settings.contains(key)) return coordinate_text(key, settings.at(key).value);
  static const std::vector<Key> declared = run_keys();
  const auto known = std::ranges::find(declared, key, &Key::name);
  if (known == declared.end() || !known->default_value) return std::nullopt;
  return plain_text(*known->default_value);
}

Sweep read_sweep(const fs::path& file, const std::vector<std::string>& assignments) {
  const Settings overrides = parse_overrides(assignments);
  return make_sweep(read_settings(file), overrides, file);
}

Sweep make_sweep(Settings settings, Settings overrides, const fs::path& file) {
  settings = overlay(std::move(settings), overrides);
  std::erase_if(overrides, [](const auto& entry) {
    return entry.first.starts_with("sweep.") && entry.first != kEvaluateKey;
  });
  std::vector<GridAxis> axes = take_axes(settings);
  const auto published = extract_tables(settings, "sweep.published");

  Settings own;
  for (const auto& [key, setting] : extract(settings, "sweep.")) own["sweep." + key] = setting;
  Config config(own, file.string());
  Sweep sweep{file.string(), config.read<SweepOptions>()};
  config.refuse_unknown_keys();
  if (sweep.options.evaluate) settings[kEvaluateKey] = own.at(kEvaluateKey);
  if (axes.empty())
    fail("{}: has no [sweep.grid] and no [[sweep.variant]]; `phasor train` runs one config", file);

  // Names are checked before --set narrows the grid, which may leave them out.
  std::vector<Coordinates> values;
  std::vector<std::string> names;
  std::vector<Coordinates> tuned;
  for (const GridAxis& axis : axes) {
    const bool is_tuned = std::ranges::count(sweep.options.tune, axis.key) > 0;
    for (const auto& [text, unused] : axis.values) {
      (is_tuned ? tuned : values).push_back({{axis.key, text}});
      if (!is_tuned) names.push_back(text);
    }
  }
  if (sweep.options.baseline && !find_baseline(*sweep.options.baseline, values)) {
    if (find_baseline(*sweep.options.baseline, tuned))
      config.refuse("sweep.baseline", "is a value of a tuned key, which each arm chooses itself");
    config.refuse("sweep.baseline", "is no variant and no value of the grid; the nearest is " +
                                        nearest(*sweep.options.baseline, names));
  }
  narrow(axes, overrides);
  sweep.points = cross(axes, settings, overrides, file);
  check_tuned_keys(sweep, axes, config);
  for (const auto& [origin, table] : published) add_published(table, origin, values, sweep.points);
  return sweep;
}

}  // namespace phasor
