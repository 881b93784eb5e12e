#include "platform/profile/recorder.h"

#include <ATen/SequenceNumber.h>
#include <ATen/core/ivalue.h>
#include <c10/core/AutogradState.h>
#include <fmt/format.h>

#include <algorithm>

namespace phasor::profile {
namespace {

/// Far more than a GPU's queue holds, so reading the oldest does not wait.
constexpr size_t kMostUnreadMarks = 1 << 14;

/// The other threads get one in this many of a trace's events.
constexpr size_t kSideShare = 10;

}  // namespace

void Span::open(const char* name, Part part) { is_open_ = thread_recorder->open(name, part); }

void Span::open(Phase phase) { is_open_ = thread_recorder->open(phase); }

void Span::open(const std::type_info& arguments) {
  const auto [known, is_new] = thread_recorder->kernels_.try_emplace(arguments);
  if (is_new) known->second = kind_of(arguments, thread_recorder->recording_.names);
  is_open_ = thread_recorder->open_op(known->second);
}

void Span::open(const at::Tensor& left, const at::Tensor& right, Result result) {
  is_open_ = thread_recorder->open_matmul("product", shape_of(left, right, result));
}

void Span::close() noexcept { thread_recorder->close(); }

Recorder::Recorder(c10::Device device, int64_t first_step, size_t most_events)
    : clock_(device),
      first_step_(first_step),
      most_events_(most_events - (most_events / kSideShare)),
      had_autograd_threads_(c10::AutogradState::get_tls_state().get_multithreading_enabled()) {
  TORCH_CHECK(thread_recorder == nullptr, "Recorder: this thread has one already");
  using Context = std::unique_ptr<at::ObserverContext>;
  struct Opened : at::ObserverContext {};
  const auto begin_function = [](const at::RecordFunction& function) -> Context {
    // LibTorch may hand a thread's callbacks on to others.
    const bool opened = thread_recorder != nullptr && thread_recorder->open_function(function);
    return opened ? std::make_unique<Opened>() : nullptr;
  };
  const auto end_function = [](const at::RecordFunction&, at::ObserverContext* opened) {
    if (opened != nullptr) thread_recorder->close();
  };
  const auto begin_node = [](const at::RecordFunction& node) -> Context {
    if (thread_recorder != nullptr) thread_recorder->attribute_node(node.seqNr());
    return nullptr;
  };
  callbacks_ = {
      at::addThreadLocalCallback(at::RecordFunctionCallback(begin_function, end_function)
                                     .needsInputs(true)
                                     .scopes({at::RecordScope::FUNCTION})),
      at::addThreadLocalCallback(
          at::RecordFunctionCallback(begin_node).scopes({at::RecordScope::BACKWARD_FUNCTION}))};
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  recording_.origin = host_nanoseconds();
  watch_side_threads(most_events / kSideShare);
  thread_recorder = this;
}

Recorder::~Recorder() {
  thread_recorder = nullptr;
  Recording discarded;
  collect_side_threads(discarded);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(had_autograd_threads_);
  for (const at::CallbackHandle callback : callbacks_) at::removeCallback(callback);
}

Recording Recorder::finish() {
  read_marks(0);
  collect_side_threads(recording_);
  return std::move(recording_);
}

Recorder::Frame Recorder::nested(Part part) const {
  const Frame& outer = frames_.back();
  return part > outer.part ? Frame{outer.phase, part} : outer;
}

bool Recorder::open(std::string_view name, Part part) {
  if (frames_.empty()) return false;
  push(nested(part), name);
  return true;
}

bool Recorder::open(Phase phase) {
  if (frames_.empty() != (phase == Phase::Step)) return false;
  std::string_view name = name_of(phase);
  if (phase == Phase::Step) {
    read_marks(0);
    clock_.align();
    name = *recording_.names.insert(fmt::format("step {}", first_step_ + recording_.steps++)).first;
  }
  // The graph of the pass before is gone.
  if (phase != Phase::Backward) origins_.clear();
  push({phase, phase == Phase::Update ? Part::Optimizer : Part::Host}, name);
  return true;
}

bool Recorder::open_op(const Kind& kind) {
  if (frames_.empty()) return false;
  Frame frame = nested(kind.part);
  if (frame.tally != nullptr) return false;  // what an op calls is that op's
  frame.tally = &recording_.ops[{frame.part, kind.name}];
  ++frame.tally->calls;
  push(frame, kind.name);
  return true;
}

bool Recorder::open_matmul(std::string_view name, const MatmulShape& shape) {
  if (frames_.empty() || frames_.back().in_matmul) return false;
  Frame frame = nested(Part::Matmuls);
  auto& [key, tally] = *recording_.matmuls.try_emplace({frame.part, shape}).first;
  ++tally.calls;
  frame.tally = &tally;
  frame.in_matmul = true;
  push(frame, name, &key.second);
  return true;
}

bool Recorder::open_function(const at::RecordFunction& function) {
  if (frames_.empty()) return false;
  auto known = functions_.find(std::string_view(function.name()));
  if (known == functions_.end()) {
    known = functions_.emplace(function.name(), kind_of(function, recording_.names)).first;
  }
  const Kind& kind = known->second;
  if (kind.role == Kind::Role::Ignored) return false;
  if (kind.role == Kind::Role::Node) return open(kind.name, Part::Host);
  if (kind.role == Kind::Role::Op) return open_op(kind);
  const auto inputs = function.inputs();
  const at::Tensor& left = inputs.at(kind.left_operand).toTensor();
  const at::Tensor& right = inputs.at(kind.left_operand + 1).toTensor();
  if (left.dim() < 2 || right.dim() < 2) return false;  // the op will say what is wrong
  const bool adds = kind.left_operand > 0 && inputs[0].toTensor().dim() == left.dim();
  return open_matmul(kind.name,
                     shape_of(left, right, adds ? Result::Accumulated : Result::Written));
}

void Recorder::push(Frame frame, std::string_view name, const MatmulShape* shape) {
  if (recording_.events.size() < most_events_) {
    frame.event = recording_.events.size();
    recording_.events.push_back({.name = name, .part = frame.part, .shape = shape});
  } else {
    frame.event = kUntraced;
    ++recording_.dropped_events;
  }
  set_mark({.before = frames_.empty() ? Frame{} : frames_.back(),
            .opens = frame.event,
            .starts_step = frames_.empty()});
  frames_.push_back(frame);
  note_origin();
}

void Recorder::close() noexcept {
  const Frame frame = frames_.back();
  frames_.pop_back();
  try {
    set_mark({.before = frame, .closes = true});
    if (!frames_.empty()) note_origin();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

void Recorder::note_origin() {
  Part part = frames_.back().part;
  // The ops in such a node say themselves what they are.
  if (part == Part::OtherOps || part == Part::Matmuls) part = Part::Host;
  const auto next_node = static_cast<int64_t>(at::sequence_number::peek());
  if (!origins_.empty() && origins_.back().first_node == next_node) origins_.pop_back();
  if (origins_.empty() || origins_.back().part != part) origins_.push_back({next_node, part});
}

void Recorder::attribute_node(int64_t number) {
  const auto after = std::ranges::upper_bound(origins_, number, {}, &Origin::first_node);
  if (frames_.empty() || after == origins_.begin()) return;
  Frame& node = frames_.back();
  if (node.tally != nullptr) return;
  node.part = std::max(node.part, std::prev(after)->part);
  if (node.event != kUntraced) recording_.events[node.event].part = node.part;
  note_origin();
}

void Recorder::set_mark(const Mark& mark) {
  clock_.stamp();
  marks_.push_back(mark);
  read_marks(kMostUnreadMarks);
}

void Recorder::read_marks(size_t left) {
  if (failure_) std::rethrow_exception(failure_);
  for (; marks_.size() > left; marks_.pop_front()) {
    const auto& [before, opens, closes, starts_step] = marks_.front();
    const int64_t now = clock_.read();
    const int64_t passed = now - std::exchange(last_mark_, now);
    if (opens != kUntraced) recording_.events[opens].begin = now;
    if (starts_step) continue;
    if (closes && before.event != kUntraced) recording_.events[before.event].end = now;
    recording_.nanoseconds[static_cast<size_t>(before.phase)][static_cast<size_t>(before.part)] +=
        passed;
    if (before.tally != nullptr) before.tally->nanoseconds += passed;
  }
}

}  // namespace phasor::profile
