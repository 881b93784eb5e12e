#include "checkpoints/formats/pickle.h"

#include <cstring>
#include <map>

#include "platform/core/error.h"

namespace phasor {
namespace {

using Id = PickleNode::Id;
using Kind = PickleNode::Kind;

constexpr size_t kMaxGlobalPart = 128;

/// The stack machine of Python's `pickletools`, whose names for the instructions stand beside them.
class PickleMachine {
 public:
  PickleMachine(std::string_view bytes, const std::string& origin)
      : bytes_(bytes.substr(0, kMaxPickleBytes)), origin_(origin), nodes_(1) {}

  Pickle run() && {
    if (!bytes_.starts_with('\x80')) refuse("expected a pickle of protocol 2 to 5");
    for (size_t step = 0; step < kMaxPickleSteps; ++step) {
      const auto code = static_cast<uint8_t>(number(1));
      if (code == '.') {  // STOP
        const Id top = pop();
        return {std::move(nodes_), top, at_};
      }
      if (!push_value(code) && !assemble(code) && !keep_books(code))
        refuse(fmt::format("found the unknown instruction {:#04x}", code));
    }
    refuse(fmt::format("expected at most {} instructions", kMaxPickleSteps));
  }

 private:
  bool push_value(uint8_t code) {
    // clang-format off
    switch (code) {
      case 'N': push({}); break;                                      // NONE
      case 0x88: push_integer(1); break;                              // NEWTRUE
      case 0x89: push_integer(0); break;                              // NEWFALSE
      case 'K': push_integer(number(1)); break;                       // BININT1
      case 'M': push_integer(number(2)); break;                       // BININT2
      case 'J': push_signed(4); break;                                // BININT
      case 0x8a: push_signed(number(1)); break;                       // LONG1
      case 0x8b: push_signed(number(4)); break;                       // LONG4
      case 'G': push_skipped(8); break;                               // BINFLOAT
      case 'U': case 0x8c: push_text(number(1)); break;               // SHORT_BINSTRING, -UNICODE
      case 'T': case 'X': push_text(number(4)); break;                // BINSTRING, BINUNICODE
      case 0x8d: push_text(number(8)); break;                         // BINUNICODE8
      case 'C': push_skipped(number(1)); break;                       // SHORT_BINBYTES
      case 'B': push_skipped(number(4)); break;                       // BINBYTES
      case 0x8e: case 0x96: push_skipped(number(8)); break;           // BINBYTES8, BYTEARRAY8
      case ')': case ']': case 0x8f: push({Kind::Sequence}); break;   // EMPTY_TUPLE, _LIST, _SET
      case '}': push({Kind::Dictionary}); break;                      // EMPTY_DICT
      default: return false;
    }
    // clang-format on
    return true;
  }

  bool assemble(uint8_t code) {
    // clang-format off
    switch (code) {
      case 0x85: case 0x86: case 0x87: gather(Kind::Sequence, pop(code - 0x84)); break;  // TUPLEn
      case 't': case 0x91: gather(Kind::Sequence, pop_to_mark()); break;  // TUPLE, FROZENSET
      case 'R': case 0x81: gather(Kind::Call, pop(2)); break;             // REDUCE, NEWOBJ
      case 0x92: gather(Kind::Call, pop(3)); break;                       // NEWOBJ_EX
      case 'Q': gather(Kind::Persistent, pop(1)); break;                  // BINPERSID
      case 'a': append(pop(1)); break;                                    // APPEND
      case 'e': case 0x90: append(pop_to_mark()); break;                  // APPENDS, ADDITEMS
      case 's': set_items(pop(2)); break;                                 // SETITEM
      case 'u': set_items(pop_to_mark()); break;                          // SETITEMS
      case 'b': set_state(pop()); break;                                  // BUILD
      case 'c': global_from_lines(); break;                               // GLOBAL
      case 0x93: global_from(pop(2)); break;                              // STACK_GLOBAL
      default: return false;
    }
    // clang-format on
    return true;
  }

  bool keep_books(uint8_t code) {
    // clang-format off
    switch (code) {
      case 0x80: take(1); break;                               // PROTO
      case 0x95: take(8); break;                               // FRAME
      case '(': marks_.push_back(stack_.size()); break;        // MARK
      case '0': pop(); break;                                  // POP
      case '1': pop_to_mark(); break;                          // POP_MARK
      case 'q': remember(number(1)); break;                    // BINPUT
      case 'r': remember(number(4)); break;                    // LONG_BINPUT
      case 0x94: remember(memo_.size()); break;                // MEMOIZE
      case 'h': recall(number(1)); break;                      // BINGET
      case 'j': recall(number(4)); break;                      // LONG_BINGET
      default: return false;
    }
    // clang-format on
    return true;
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    fail("{}: damaged, or not written by torch.save: at byte {} of its pickle, {}", origin_, at_,
         problem);
  }

  std::string_view take(uint64_t count) {
    if (count > bytes_.size() - at_) {
      refuse(bytes_.size() == kMaxPickleBytes
                 ? fmt::format("expected an end within {} bytes", kMaxPickleBytes)
                 : fmt::format("expected {} more bytes, found {}", count, bytes_.size() - at_));
    }
    at_ += count;
    return bytes_.substr(at_ - count, count);
  }

  /// Little-endian, of at most 8 bytes.
  uint64_t number(size_t count) {
    uint64_t value = 0;
    const std::string_view digits = take(count);
    std::memcpy(&value, digits.data(), digits.size());
    return value;
  }

  void push(PickleNode node) {
    stack_.push_back(nodes_.size());
    nodes_.push_back(std::move(node));
  }
  void push_integer(int64_t value) { push({.kind = Kind::Integer, .integer = value}); }
  void push_text(uint64_t count) { push({.kind = Kind::Text, .text = std::string(take(count))}); }
  void push_skipped(uint64_t count) {
    take(count);
    push({});
  }
  void push_signed(uint64_t count) {
    if (count > sizeof(int64_t)) {
      push_skipped(count);
      return;
    }
    const uint64_t sign = count == 0 ? 0 : uint64_t{1} << ((8 * count) - 1);
    push_integer(static_cast<int64_t>((number(count) ^ sign) - sign));
  }

  void require_objects(size_t count) const {
    const size_t found = stack_.size() - (marks_.empty() ? 0 : marks_.back());
    if (found < count) refuse(fmt::format("expected {} on the stack, found {}", count, found));
  }
  Id top() const {
    require_objects(1);
    return stack_.back();
  }
  std::vector<Id> pop(size_t count) {
    require_objects(count);
    std::vector<Id> taken(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }
  Id pop() { return pop(1).front(); }
  std::vector<Id> pop_to_mark() {
    if (marks_.empty()) refuse("expected a mark on the stack, found none");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void gather(Kind kind, std::vector<Id> items) { push({.kind = kind, .items = std::move(items)}); }
  void set_state(Id state) { nodes_[top()].state = state; }
  void append(const std::vector<Id>& more) {
    std::vector<Id>& items = nodes_[top()].items;
    items.insert(items.end(), more.begin(), more.end());
  }
  void set_items(const std::vector<Id>& pairs) {
    if (pairs.size() % 2 != 0) refuse("found a key without a value");
    PickleNode& node = nodes_[top()];
    for (size_t i = 0; i < pairs.size(); i += 2) node.entries.emplace_back(pairs[i], pairs[i + 1]);
  }

  void push_global(std::string_view module, std::string_view name) {
    push({.kind = Kind::Global,
          .text = fmt::format("{}.{}", module.substr(0, kMaxGlobalPart),
                              name.substr(0, kMaxGlobalPart))});
  }
  void global_from(const std::vector<Id>& parts) {
    push_global(nodes_[parts[0]].text, nodes_[parts[1]].text);
  }
  std::string_view line() {
    const std::string_view text = take(std::min(bytes_.find('\n', at_), bytes_.size()) - at_);
    take(1);
    return text;
  }
  void global_from_lines() {
    const std::string_view module = line();
    push_global(module, line());
  }

  void remember(uint64_t slot) { memo_[slot] = top(); }
  void recall(uint64_t slot) {
    const auto found = memo_.find(slot);
    if (found == memo_.end()) refuse(fmt::format("object {} is used before it is made", slot));
    stack_.push_back(found->second);
  }

  std::string_view bytes_;
  const std::string& origin_;
  size_t at_ = 0;
  std::vector<PickleNode> nodes_;
  std::vector<Id> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Id> memo_;
};

}  // namespace

const PickleNode& Pickle::member(const PickleNode& node, std::string_view name) const {
  for (const PickleNode* holder : {&node, &nodes[node.state]}) {
    for (const auto& [key, value] : holder->entries) {
      if (nodes[key].kind == Kind::Text && nodes[key].text == name) return nodes[value];
    }
  }
  return nodes.front();
}

std::string_view Pickle::callee(const PickleNode& node) const {
  const PickleNode& function = item(node, 0);
  if (node.kind != Kind::Call || function.kind != Kind::Global) return {};
  return function.text;
}

Pickle read_pickle(std::string_view bytes, const std::string& origin) {
  return PickleMachine(bytes, origin).run();
}

}  // namespace phasor
