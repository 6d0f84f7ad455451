#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/distributed/archive.hpp>
#include <ridable/framework/distributed/partition_server.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable {

void PartitionServer::create_evaluator(Index index) {
  if (index >= std::ssize(slots_)) slots_.resize(index + 1);
  slots_[index].evaluator.reset();
  slots_[index].evaluator = cost_.make_local_evaluator();
}

bool PartitionServer::submit_request(Request request, Span out) {
  ArchiveWriter writer;
  writer.bytes.reserve(128 + request.point.size_bytes() + request.vector.size_bytes() + request.batch.size_bytes());
  request.result_size = std::ssize(out);
  writer(request.method, request.evaluator_index, request.creates_evaluator, request.scalar, request.result_size,
         request.point, request.vector, request.batch);
  partition_.ranks.broadcast_bytes(std::move(writer.bytes));
  if (request.method == Method::finish) return true;
  execute_request(request);
  linalg::copy(ConstSpan(reply_).first(out.size()), out);
  has_interrupted_rank_ |= reply_.back() > 0;
  return reply_[out.size()] == 0;
}

void PartitionServer::serve_requests() {
  // Only rank 0 may cut an evaluation short, because it alone would know that the result is incomplete.
  const CancellationScope cancellation([] { return false; });
  Vector point;
  Vector vector;
  std::vector<Index> batch;
  while (true) {
    Request request;
    ArchiveReader{partition_.ranks.broadcast_bytes({})}(request.method, request.evaluator_index,
                                                        request.creates_evaluator, request.scalar, request.result_size,
                                                        point, vector, batch);
    if (request.method == Method::finish) return;
    if (request.creates_evaluator) create_evaluator(request.evaluator_index);
    if (!point.empty()) {
      slots_[request.evaluator_index].point.swap(point);
      request.point = slots_[request.evaluator_index].point;
    }
    request.vector = vector;
    request.batch = batch;
    execute_request(request);
  }
}

void PartitionServer::execute_request(const Request& request) {
  reply_.resize(request.result_size + 2);
  const bool is_implemented = try_evaluate(request, Span(reply_).first(request.result_size));
  reply_[request.result_size] = is_implemented ? 0 : 1;
  reply_.back() = !partition_.ranks.is_root() && options_.is_interrupted() ? 1 : 0;
  partition_.ranks.sum_on_root(reply_);
}

// A result that is no sum is computed collectively, and rank 0 alone contributes it.
bool PartitionServer::try_evaluate(const Request& request, Span out) {
  const bool is_root = partition_.ranks.is_root();
  if (request.method == Method::start) {
    problem_.start(*random_, out);
    if (!is_root) linalg::fill(out, 0);
    return true;
  }
  Evaluator& evaluator = get_evaluator(request.evaluator_index);
  if (request.method != Method::slide_to && !request.point.empty()) evaluator.move_to(request.point);
  switch (request.method) {
    case Method::move_to:
      return true;
    case Method::certifies:
      return evaluator.certifies(request.scalar);
    case Method::best_step: {
      const double step = evaluator.line_restriction()->best_step(request.vector, request.scalar);
      out[0] = is_root ? step : 0;
      return true;
    }
    case Method::slide_to:
      evaluator.line_restriction()->slide_to(request.point, request.scalar);
      return true;
    case Method::terms:
      return try_count_terms(evaluator, out);
    case Method::batch_gradient:
      evaluate_batch(request, evaluator, out);
      return true;
    default:
      return try_evaluate_sum(request, evaluator, out);
  }
}

bool PartitionServer::try_evaluate_sum(const Request& request, Evaluator& evaluator, Span out) const {
  if (partition_.weight == 0) {  // the mean of no terms is undefined
    linalg::fill(out, 0);
    return true;
  }
  bool is_implemented = true;
  if (request.method == Method::cost) {
    out[0] = evaluator.cost();
  } else if (request.method == Method::gradient) {
    evaluator.gradient(out);
    is_implemented = evaluator.has_gradient();
  } else if (request.method == Method::scale) {
    const std::optional<GradientScale> scale = evaluator.scale();
    out[0] = scale.value_or(GradientScale()).typical;
    out[1] = scale.value_or(GradientScale()).magnitude;
    is_implemented = scale.has_value();
  } else {
    (evaluator.*(request.method == Method::hessian ? &Evaluator::hessian : &Evaluator::rough_hessian))(request.vector,
                                                                                                       out);
    is_implemented = evaluator.has_hessian();
  }
  if (partition_.weight != 1) linalg::scale(partition_.weight, out, out);
  return is_implemented;
}

bool PartitionServer::try_count_terms(Evaluator& evaluator, Span out) {
  const MiniBatches* const batches = partition_.weight > 0 ? evaluator.mini_batches() : nullptr;
  terms_ = RowPartition(partition_.ranks, batches != nullptr ? batches->terms() : 0).rows;
  out[0] = static_cast<double>(terms_.size());
  return batches != nullptr || partition_.weight == 0;
}

void PartitionServer::evaluate_batch(const Request& request, Evaluator& evaluator, Span out) {
  local_batch_.clear();
  for (const Index term : request.batch) {
    if (term >= terms_.begin && term < terms_.end) local_batch_.push_back(term - terms_.begin);
  }
  if (local_batch_.empty()) return linalg::fill(out, 0);
  evaluator.mini_batches()->batch_gradient(request.vector, local_batch_, out);
  linalg::scale(static_cast<double>(local_batch_.size()) / static_cast<double>(request.batch.size()), out, out);
}

}  // namespace ridable
