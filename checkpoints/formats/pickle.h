#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// Parses Python's pickle format safely: imports and calls are recorded, never run.
namespace phasor {

inline constexpr size_t kMaxPickleBytes = size_t{64} << 20;
inline constexpr size_t kMaxPickleSteps = size_t{1} << 20;

/// An object. It refers to others by their numbers, so nesting and cycles cost no recursion.
struct PickleNode {
  using Id = uint32_t;
  enum class Kind : uint8_t {
    Other,  ///< None, a real number, bytes, or an integer beyond 64 bits.
    Integer,
    Text,
    Sequence,
    Dictionary,
    Global,      ///< `text` is `module.name`.
    Call,        ///< `items` are the function or class and its arguments, then anything appended.
    Persistent,  ///< Stored outside the pickle, under the id in `items`.
  };

  Kind kind = Kind::Other;
  Id state = 0;  ///< Its attributes. Node 0 stands for nothing.
  int64_t integer = 0;
  std::string text;
  std::vector<Id> items;
  std::vector<std::pair<Id, Id>> entries;  ///< Of a dictionary, or of a call that makes one.
};

/// Its look-ups give a node of kind Other where there is nothing to find.
struct Pickle {
  std::vector<PickleNode> nodes;
  PickleNode::Id top = 0;
  size_t bytes = 0;  ///< Up to and including the last instruction.

  const PickleNode& root() const { return nodes[top]; }
  const PickleNode& item(const PickleNode& node, size_t index) const {
    return nodes[index < node.items.size() ? node.items[index] : 0];
  }
  /// A dictionary's entry or an object's attribute.
  const PickleNode& member(const PickleNode& node, std::string_view name) const;
  /// The `module.name` that a node calls; empty if it is no such call.
  std::string_view callee(const PickleNode& node) const;
};

/// Reads the pickle, of protocol 2 to 5, that `bytes` start with. A damaged one, or one over the
/// limits, is a UserError that starts with `origin`.
Pickle read_pickle(std::string_view bytes, const std::string& origin);

}  // namespace phasor
