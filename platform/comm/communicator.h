#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace phasor {

/// A group of ranks that work on one thing. Copies refer to the same group. Every method but the
/// first five is collective: all ranks call it, in the same order.
class Communicator {
 public:
  /// This process alone. It needs no MPI.
  Communicator() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  /// The rank and the number of ranks among those on this host.
  int local_rank() const { return local_rank_; }
  int local_size() const { return local_size_; }

  void barrier() const;
  /// Replaces each value with its sum over the ranks.
  void sum(std::span<float> values) const;
  void sum(std::span<double> values) const;
  void sum(std::span<int64_t> values) const;
  /// The root's bytes, on every rank.
  std::string broadcast(std::string bytes) const;
  /// Every rank's bytes, in rank order, on every rank.
  std::vector<std::string> gather(const std::string& bytes) const;

  /// Runs `work`, which makes no collective call, on every rank. If it throws on any, all throw
  /// the lowest rank's error.
  void together(const std::function<void()>& work) const;
  /// Like `together`, with only the root working.
  void on_root(const std::function<void()>& work) const;

  /// The same ranks, with messages of their own, for use by another thread.
  Communicator duplicate() const;

 private:
  friend class MpiSession;
  struct Handle;
  explicit Communicator(std::shared_ptr<Handle> handle);

  std::shared_ptr<Handle> handle_;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  int local_size_ = 1;
};

}  // namespace phasor
