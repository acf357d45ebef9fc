// The dispatcher's books, and its recovery. chunk_sizes.cpp has who gets how much.

#include "schedule/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace muster::schedule {

Dispatcher::Dispatcher(Job job) : job_(std::move(job)), waiting_count_(job_.items.size()) {
    require(waiting_count_ >= 0, "a batch cannot have {} items", waiting_count_);
    size_t slots = 0;
    for (const Participant& participant : job_.participants) {
        require(participant.capacity >= 1 && participant.workers >= 1 && participant.depth >= 1,
                "{} has no room for a chunk", participant.key);
        Member& member = members_.emplace_back();
        member.share.throughput = participant.throughput;
        member.share.capacity = participant.capacity;
        member.role = participant.role;
        member.last_finish.resize(static_cast<size_t>(participant.workers));
        member.most_in_flight = participant.workers * participant.depth;
        slots += static_cast<size_t>(member.most_in_flight);
    }
    require(waiting_count_ == 0 || std::ranges::any_of(members_, &Member::is_active), "no device can take the batch");
    if (std::ranges::count(members_, Role::guaranteed, &Member::role) > waiting_count_) {
        for (Member& member : members_) member.role = member.role == Role::standby ? Role::standby : Role::optional;
    }
    flights_.reserve(slots);  // so that a chunk, once taken, is always on the books
    if (waiting_count_ > 0) waiting_[job_.items.begin] = job_.items.end;
}

bool Dispatcher::has_work() const {
    return waiting_count_ > 0 && !fatal_ && std::ranges::any_of(members_, &Member::is_active);
}

std::vector<size_t> Dispatcher::invite(double now) {
    std::vector<size_t> invited;
    for (size_t device = 0; device < members_.size() && has_work(); ++device) {
        Member& member = members_[device];
        const int slots = std::min(member.most_in_flight, job_.participants[device].workers * depth_of(device));
        int64_t count = std::min<int64_t>(slots - member.in_flight, waiting_count_) - std::ssize(member.invitations);
        if (count <= 0 || offer(device, now).items == 0) continue;
        for (; count > 0; --count) {
            member.invitations.push_back(now);
            invited.push_back(device);
        }
    }
    return invited;
}

std::optional<Chunk> Dispatcher::take(size_t device, double now) {
    Member& member = members_[device];
    member.invitations.pop_front();
    const auto [worker, size] = offer(device, now);
    if (size == 0) return std::nullopt;

    auto first = waiting_.extract(waiting_.begin());
    const Chunk chunk{device, {first.key(), first.key() + std::min(size, first.mapped() - first.key())}};
    first.key() = chunk.items.end;
    if (first.key() < first.mapped()) waiting_.insert(std::move(first));
    waiting_count_ -= chunk.items.size();

    member.role = Role::optional;
    if (member.in_flight++ == 0) member.busy_since = now;
    flights_.push_back({chunk, worker, now, member.remedies});
    return chunk;
}

void Dispatcher::refuse(size_t device, const std::exception_ptr& error) {
    members_[device].invitations.pop_front();
    if (!is_over()) retire(device, error);
}

Dispatcher::Flight Dispatcher::land(const Chunk& chunk, double now) {
    const auto found =
        std::ranges::find(flights_, chunk.items.begin, [](const Flight& flight) { return flight.chunk.items.begin; });
    const Flight flight = *found;
    flights_.erase(found);
    Member& member = members_[chunk.device];
    if (--member.in_flight == 0) member.share.seconds += now - member.busy_since;
    return flight;
}

void Dispatcher::finish(const Chunk& chunk, double now) {
    const Flight flight = land(chunk, now);
    Member& member = members_[chunk.device];
    member.share.items += chunk.items.size();
    ++member.share.chunks;

    // A chunk that queued behind another had the worker only from the end of that one.
    double& last_finish = member.last_finish[flight.worker];
    member.share.throughput.observe(static_cast<double>(chunk.items.size()) * job_.item_work,
                                    now - std::max(flight.started, last_finish), last_finish <= flight.started);
    last_finish = now;
}

void Dispatcher::fail(const Chunk& chunk, Failure failure, const std::exception_ptr& error, double now) {
    const Flight flight = land(chunk, now);
    if (failure == Failure::fatal) return abort(error);
    put_back(chunk.items);

    Member& member = members_[chunk.device];
    if (failure == Failure::device) return retire(chunk.device, error);
    if (member.share.is_retired || flight.remedies < member.remedies) return;
    ++member.remedies;
    if (failure == Failure::memory) return relieve_memory(chunk, error);
    if (std::exchange(member.has_retried, true)) return retire(chunk.device, error);
    notes_.push_back(
        fmt::format("{} failed and was tried again: {}", job_.participants[chunk.device].key, message_of(error)));
}

void Dispatcher::put_back(Range items) {
    waiting_count_ += items.size();
    auto next = waiting_.lower_bound(items.begin);
    if (next != waiting_.end() && next->first == items.end) {
        items.end = next->second;
        next = waiting_.erase(next);
    }
    if (next != waiting_.begin() && std::prev(next)->second == items.begin) items.begin = std::prev(next)->first;
    waiting_[items.begin] = items.end;
}

void Dispatcher::relieve_memory(const Chunk& chunk, const std::exception_ptr& error) {
    Member& member = members_[chunk.device];
    if (!member.has_trimmed) {
        member.has_trimmed = true;
    } else if (chunk.items.size() > 1) {
        member.share.capacity = chunk.items.size() / 2;
    } else if (member.most_in_flight > 1) {
        member.most_in_flight = 1;
    } else {
        retire(chunk.device, error);
    }
}

void Dispatcher::retire(size_t device, const std::exception_ptr& error) {
    if (std::exchange(members_[device].share.is_retired, true)) return;
    last_cause_ = error;
    members_[device].role = Role::optional;
    for (Member& member : members_) {
        if (member.role == Role::standby) member.role = Role::optional;
    }
    notes_.push_back(fmt::format("{} was retired: {}", job_.participants[device].key, message_of(error)));
}

void Dispatcher::abort(const std::exception_ptr& error) noexcept {
    if (!fatal_) fatal_ = error;
}

Outcome Dispatcher::outcome() const {
    Outcome outcome{.notes = notes_, .error = fatal_};
    if (!fatal_ && waiting_count_ > 0) outcome.error = last_cause_;
    for (size_t device = 0; device < members_.size(); ++device) {
        const Member& member = members_[device];
        const Participant& participant = job_.participants[device];
        outcome.shares.push_back(member.share);
        if (!member.has_trimmed || member.share.is_retired) continue;
        outcome.notes.push_back(
            fmt::format("{} ran out of memory, and was trimmed{}", participant.key,
                        member.share.capacity < participant.capacity ? " and given smaller chunks" : ""));
    }
    return outcome;
}

}  // namespace muster::schedule
