#include "platform/comm/communicator.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <numeric>

#include "platform/comm/mpi_handle.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr char kUserError = 'u';
constexpr char kOtherError = 'e';

template <class T>
void sum_in_place(std::span<T> values, MPI_Datatype type, MPI_Comm comm) {
  constexpr size_t kMaxCount = size_t{1} << 28;  // MPI counts in int
  for (size_t first = 0; first < values.size(); first += kMaxCount) {
    const auto count = static_cast<int>(std::min(kMaxCount, values.size() - first));
    MPI_Allreduce(MPI_IN_PLACE, &values[first], count, type, MPI_SUM, comm);
  }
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
}

void Communicator::barrier() const {
  if (size_ > 1) MPI_Barrier(handle_->comm);
}

void Communicator::sum(std::span<float> values) const {
  if (size_ > 1) sum_in_place(values, MPI_FLOAT, handle_->comm);
}

void Communicator::sum(std::span<double> values) const {
  if (size_ > 1) sum_in_place(values, MPI_DOUBLE, handle_->comm);
}

void Communicator::sum(std::span<int64_t> values) const {
  if (size_ > 1) sum_in_place(values, MPI_INT64_T, handle_->comm);
}

std::string Communicator::broadcast(std::string bytes) const {
  if (size_ == 1) return bytes;
  auto count = static_cast<int>(bytes.size());
  MPI_Bcast(&count, 1, MPI_INT, 0, handle_->comm);
  bytes.resize(count);
  MPI_Bcast(bytes.data(), count, MPI_BYTE, 0, handle_->comm);
  return bytes;
}

std::vector<std::string> Communicator::gather(const std::string& bytes) const {
  if (size_ == 1) return {bytes};
  const auto count = static_cast<int>(bytes.size());
  std::vector<int> counts(size_);
  MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, handle_->comm);
  std::vector<int> starts(size_);
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  std::string joined(starts.back() + counts.back(), '\0');
  MPI_Allgatherv(bytes.data(), count, MPI_BYTE, joined.data(), counts.data(), starts.data(),
                 MPI_BYTE, handle_->comm);
  std::vector<std::string> parts(size_);
  for (int rank = 0; rank < size_; ++rank) parts[rank] = joined.substr(starts[rank], counts[rank]);
  return parts;
}

void Communicator::together(const std::function<void()>& work) const {
  if (size_ == 1) {
    work();
    return;
  }
  std::string outcome;
  try {
    work();
  } catch (const UserError& error) {
    outcome = kUserError + std::string(error.what());
  } catch (const c10::Error& error) {
    outcome = kOtherError + std::string(error.what_without_backtrace());
  } catch (const std::exception& error) {
    outcome = kOtherError + std::string(error.what());
  }
  for (const std::string& other : gather(outcome)) {
    if (other.starts_with(kUserError)) throw UserError(other.substr(1));
    if (other.starts_with(kOtherError)) throw std::runtime_error(other.substr(1));
  }
}

void Communicator::on_root(const std::function<void()>& work) const {
  together([&] {
    if (is_root()) work();
  });
}

Communicator Communicator::duplicate() const {
  return size_ == 1 ? Communicator() : Communicator(std::make_shared<Handle>(handle_->comm));
}

}  // namespace phasor
