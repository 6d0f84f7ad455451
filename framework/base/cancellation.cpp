#include <ridable/framework/base/cancellation.hpp>

#include <utility>

namespace ridable {
namespace {

thread_local const std::function<bool()>* cancellation_predicate = nullptr;
thread_local std::atomic<const char*> phase_name = "solve";

}  // namespace

CancellationScope::CancellationScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), previous_predicate_(std::exchange(cancellation_predicate, &should_stop_)) {}

CancellationScope::~CancellationScope() { cancellation_predicate = previous_predicate_; }

bool poll_cancellation() { return cancellation_predicate != nullptr && (*cancellation_predicate)(); }

PhaseScope::PhaseScope(const char* name) : previous_name_(phase_name.exchange(name)) {}

PhaseScope::~PhaseScope() { phase_name = previous_name_; }

const std::atomic<const char*>& PhaseScope::get_current_name() { return phase_name; }

}  // namespace ridable
