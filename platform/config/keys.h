#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "platform/config/settings.h"

namespace phasor {

/// The one declaration of a config key. Validation, help, completion and the docs come from it.
struct Key {
  enum class Type : uint8_t { Boolean, Integer, Real, String, Path };
  struct Bound {
    double value;
    bool inclusive;
  };

  std::string name;
  std::string help;
  Type type = Type::Boolean;
  bool is_list = false;
  std::optional<Value> default_value;
  std::optional<Bound> low;
  std::optional<Bound> high;
  std::vector<std::string> choices;
  bool is_required = false;
  bool changeable = false;
  /// It only affects weight initialisation, so loaded weights override it.
  bool initialises = false;
  std::function<void(const Value&)> assign;
  /// The list may be given as a single item.
  bool takes_single = false;
  /// It changes the metric that selects the best checkpoint.
  bool changes_score = false;
  /// It changes what stored weights compute, though not their shapes.
  bool follows_weights = false;
  std::string family;
  std::vector<std::string> synonyms;
  std::string needs;
  std::function<bool()> has_effect;

  Key& at_least(double bound);
  Key& above(double bound);
  Key& at_most(double bound);
  Key& below(double bound);
  Key& between(double least, double most) { return at_least(least).at_most(most); }
  Key& one_of(std::vector<std::string> names);
  Key& required();
  /// The key does not define the run, so it may differ when the run resumes.
  Key& may_change();
  /// It may change, but evaluations that differ in it are not compared.
  Key& scores();
  /// Its default is the value in the model that `model.init` names.
  Key& inherited();
  /// The option means the same in all encodings of a family, such as "rotary". It takes a model's
  /// default for that family, and keeps its value when a run changes from one of them to another.
  Key& shared_by(std::string name);
  /// Other trainers' names for it. They are not keys, but errors and `help keys` know them.
  Key& known_as(std::vector<std::string> names);
  /// Refuses a value other than the default unless `holds`, which is asked once all keys of the
  /// struct are read. `condition` says that in words, and names each key that decides it: a value
  /// is accepted if a later file, a sweep's grid or `--set` sets one of those.
  Key& only_if(std::string condition, std::function<bool()> holds);

  /// Drops the references to the struct that declared it.
  void unbind();
  /// What the key takes, in words: "an integer of at least 1".
  std::string expectation() const;
  /// The setting as a value of the key's type, or nothing if it is not one or is out of range.
  std::optional<Value> accept(const Setting& setting) const;
};

/// Binds keys to the fields of an options struct. A field's initial value is the key's default.
///
///     struct Options {
///       double base = 10000;
///       void declare(Keys& keys) { keys.add("base", base, "Sets the wavelengths").above(1); }
///     };
///
/// A field is a bool, int64_t, double, std::string or fs::path, or a std::vector of them; a
/// std::optional of any of these has no default.
class Keys {
 public:
  explicit Keys(std::string prefix = "") : prefix_(std::move(prefix)) {}

  template <class T>
  Key& add(const std::string& name, T& field, const std::string& help) {
    Key& key = keys_.emplace_back(Key{.name = prefix_ + name, .help = help});
    key.default_value = describe(key, field);
    key.assign = [&field](const Value& value) { store(value, field); };
    return key;
  }

  /// A key that was added before, to change its declaration.
  Key& at(const std::string& name);

  const std::deque<Key>& all() const { return keys_; }

 private:
  static std::optional<Value> describe(Key& key, bool field);
  static std::optional<Value> describe(Key& key, int64_t field);
  static std::optional<Value> describe(Key& key, double field);
  static std::optional<Value> describe(Key& key, const std::string& field);
  static std::optional<Value> describe(Key& key, const fs::path& field);
  template <class T>
  static std::optional<Value> describe(Key& key, const std::vector<T>& field) {
    key.is_list = true;
    describe(key, T{});
    Value::List items;
    items.reserve(field.size());
    for (const T& item : field) items.push_back(describe(key, item).value_or(Value{}));
    return Value{items};
  }
  template <class T>
  static std::optional<Value> describe(Key& key, const std::optional<T>& /*field*/) {
    describe(key, T{});
    return std::nullopt;
  }

  static void store(const Value& value, fs::path& field) {
    field = std::get<std::string>(value.data);
  }
  template <class T>
  static void store(const Value& value, T& field) {
    field = std::get<T>(value.data);
  }
  template <class T>
  static void store(const Value& value, std::vector<T>& field) {
    field.clear();
    for (const Value& item : std::get<Value::List>(value.data)) store(item, field.emplace_back());
  }
  template <class T>
  static void store(const Value& value, std::optional<T>& field) {
    store(value, field.emplace());
  }

  std::string prefix_;
  std::deque<Key> keys_;
};

/// The keys that an options struct declares, for reading only.
template <class Options>
std::vector<Key> keys_of(const std::string& prefix = "") {
  Options options;
  Keys keys(prefix);
  options.declare(keys);
  std::vector<Key> declared(keys.all().begin(), keys.all().end());
  for (Key& key : declared) key.unbind();
  return declared;
}

}  // namespace phasor
