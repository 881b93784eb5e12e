#include "platform/distributed/communicator.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <numeric>
#include <thread>

#include "platform/core/error.h"
#include "platform/core/stopwatch.h"
#include "platform/distributed/mpi_handle.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

constexpr char kUserError = 'u';
constexpr char kPythonError = 'p';
constexpr char kOtherError = 'e';
constexpr std::chrono::microseconds kLongestNap{1000};

/// A barrier that sleeps and can be cancelled, where MPI's own would spin. A rank that has entered
/// it counts as arrived, so one that has already given up does not enter.
bool sleep_until_all_arrive(MPI_Comm comm, std::atomic<bool>& has_loose_ends,
                            const std::function<bool()>& gives_up) {
  if (gives_up()) return false;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &request);
  for (std::chrono::microseconds nap{0};; nap = std::min(++nap * 5 / 4, kLongestNap)) {
    int arrived = 0;
    MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
    if (arrived != 0) return true;
    if (gives_up()) {
      has_loose_ends = true;
      return false;
    }
    std::this_thread::sleep_for(nap);
  }
}

/// MPI counts in ints. All ranks pass the same number, so they fail alike.
int byte_count(int64_t bytes) {
  if (bytes > INT_MAX)
    fail("the ranks would send {} bytes at once; the limit is {}", bytes, INT_MAX);
  return static_cast<int>(bytes);
}

/// Empty, or the kind of error and its message.
std::string outcome_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const PythonError& error) {
    return kPythonError + std::string(error.what());
  } catch (const UserError& error) {
    return kUserError + std::string(error.what());
  } catch (const std::exception& error) {
    return kOtherError + message_of(error);
  }
  return {};
}

}  // namespace

Communicator::Communicator(std::shared_ptr<Handle> handle) : handle_(std::move(handle)) {
  MPI_Comm_rank(handle_->comm, &rank_);
  MPI_Comm_size(handle_->comm, &size_);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(handle_->comm, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &local_rank_);
  MPI_Comm_size(host, &local_size_);
  MPI_Comm_free(&host);
  job_ = {rank_, size_, local_rank_, local_size_};
}

std::string Communicator::who() const {
  return fmt::format("rank {} on {}", job_.rank, host_name());
}

void Communicator::call(const std::function<void(const Handle&)>& mpi) const {
  if (size_ == 1) return;
  const Waits::Scope waiting(*waits_);
  const profile::Span span("wait for ranks", profile::Part::Ranks);
  if (cancelled_ && !sleep_until_all_arrive(handle_->comm, handle_->has_loose_ends,
                                            [&] { return cancelled_->load(); })) {
    throw std::runtime_error("gave up waiting for the other ranks");
  }
  mpi(*handle_);
}

void Communicator::barrier() const {
  call([](const Handle& group) { MPI_Barrier(group.comm); });
}

void Communicator::all_reduce(std::span<double> values) const {
  call([&](const Handle& group) {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), std::ssize(values), MPI_DOUBLE, MPI_SUM, group.comm);
  });
}

void Communicator::all_reduce(std::span<int64_t> values) const {
  call([&](const Handle& group) {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), std::ssize(values), MPI_INT64_T, MPI_SUM,
                  group.comm);
  });
}

int64_t Communicator::all_reduce_max(int64_t value) const {
  call([&](const Handle& group) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, group.comm);
  });
  return value;
}

std::string Communicator::broadcast(std::string bytes) const {
  call([&](const Handle& group) {
    int64_t size = std::ssize(bytes);
    MPI_Bcast(&size, 1, MPI_INT64_T, 0, group.comm);
    const int count = byte_count(size);
    bytes.resize(count);
    MPI_Bcast(bytes.data(), count, MPI_BYTE, 0, group.comm);
  });
  return bytes;
}

std::vector<std::string> Communicator::all_gather(const std::string& bytes) const {
  std::vector<std::string> parts(size_, bytes);
  call([&](const Handle& group) {
    const int64_t size = std::ssize(bytes);
    std::vector<int64_t> sizes(size_);
    MPI_Allgather(&size, 1, MPI_INT64_T, sizes.data(), 1, MPI_INT64_T, group.comm);
    std::string joined(byte_count(std::reduce(sizes.begin(), sizes.end())), '\0');
    const std::vector<int> counts(sizes.begin(), sizes.end());
    std::vector<int> starts(size_);
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    MPI_Allgatherv(bytes.data(), counts[rank_], MPI_BYTE, joined.data(), counts.data(),
                   starts.data(), MPI_BYTE, group.comm);
    for (int rank = 0; rank < size_; ++rank)
      parts[rank] = joined.substr(starts[rank], counts[rank]);
  });
  return parts;
}

void Communicator::share_errors(const std::function<void()>& work, bool name_the_rank) const {
  if (size_ == 1) {
    work();
    return;
  }
  std::string outcome = outcome_of(work);
  std::array<int64_t, 1> failures{outcome.empty() ? 0 : 1};
  all_reduce(failures);
  if (failures[0] == 0) return;
  // An error that a smaller group has shared names its rank already.
  if (!outcome.empty() && name_the_rank && failures[0] < size_ && outcome.substr(1, 5) != "rank ") {
    outcome.insert(1, who() + ": ");
  }
  for (const std::string& other : all_gather(outcome)) {
    if (other.starts_with(kPythonError)) throw PythonError(other.substr(1));
    if (other.starts_with(kUserError)) throw UserError(other.substr(1));
    if (other.starts_with(kOtherError)) throw std::runtime_error(other.substr(1));
  }
}

void Communicator::together(const std::function<void()>& work) const { share_errors(work, true); }

void Communicator::on_root(const std::function<void()>& work) const {
  share_errors(is_root() ? work : [] {}, false);
}

bool Communicator::all_arrive_within(double seconds) const {
  const Stopwatch clock;
  return size_ == 1 || sleep_until_all_arrive(handle_->comm, handle_->has_loose_ends,
                                              [&] { return clock.seconds() > seconds; });
}

Communicator Communicator::split(int colour) const {
  Communicator part;
  call([&](const Handle& group) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(group.comm, colour, rank_, &comm);
    part = Communicator(std::make_shared<Handle>(comm));
    MPI_Comm_free(&comm);
  });
  part.job_ = job_;
  return part;
}

Communicator Communicator::subgroup(int colour) const {
  Communicator part = split(colour);
  part.waits_ = waits_;
  return part;
}

Communicator Communicator::duplicate() const {
  Communicator copy = *this;
  call([&](const Handle& group) { copy.handle_ = std::make_shared<Handle>(group.comm); });
  return copy;
}

Communicator Communicator::for_background() const {
  Communicator copy = duplicate();
  copy.cancelled_ = std::make_shared<std::atomic<bool>>(false);
  return copy;
}

void Communicator::cancel() const {
  if (cancelled_) *cancelled_ = true;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace phasor
