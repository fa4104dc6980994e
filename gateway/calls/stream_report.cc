#include "gateway/calls/stream_report.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

namespace tickgate::gateway {
namespace {

constexpr size_t kMaxReportedStreams = 1'000;
constexpr int kMaxReportedNames = 8;

struct Reading {
  const OpenStream* stream = nullptr;
  dispatch::Stream::State state;
  int64_t late_ns = 0;
};

void ReportSelection(const OpenStream& stream, v1::StreamStatus& out) {
  const v1::SubscribeRequest& request = stream.call->subscription().request;
  if (!request.topics().empty()) {
    for (std::string& topic : stream.planner->topics()) {
      if (out.topics_size() < 2 * kMaxReportedNames) out.add_topics(std::move(topic));
    }
  }
  for (int i = 0; i < request.symbols_size() && i < kMaxReportedNames; ++i) {
    out.add_symbols(request.symbols(i));
  }
  for (int i = 0; i < request.symbol_prefixes_size() && out.symbols_size() < kMaxReportedNames;
       ++i) {
    out.add_symbols(request.symbol_prefixes(i) + "*");
  }
  out.set_symbol_count(request.symbols_size() + request.symbol_prefixes_size());
  out.set_all_symbols(request.all_symbols());
}

// `heads` has the next offset of each partition that this gateway owns.
int64_t RecordsBehind(const OpenStream& stream, const Topology& topology,
                      const dispatch::Offsets& heads) {
  int64_t records = 0;
  for (const std::string& name : stream.planner->topics()) {
    const ServedTopic* topic = topology.Find(name);
    if (topic == nullptr) continue;
    for (const dispatch::Partition* partition : topic->partitions) {
      const auto head = heads.find(partition);
      if (head == heads.end()) continue;
      const dispatch::StreamPosition at = stream.call->stream().PositionIn(*partition);
      if (at.fixed()) records += std::max<int64_t>(head->second - at.position.next_offset, 0);
    }
  }
  return records;
}

}  // namespace

void ReportStreams(const std::vector<OpenStream>& streams, const Backend& backend,
                   v1::GetStatusResponse& status) {
  const int64_t wall_ns = backend.resources.clock.WallNs();
  std::vector<Reading> readings;
  readings.reserve(streams.size());
  for (const OpenStream& stream : streams) {
    readings.push_back({&stream, stream.call->stream().state(), stream.call->late_ns(wall_ns)});
  }
  status.mutable_totals()->set_streams(std::ssize(streams));
  status.mutable_totals()->set_streams_behind(
      std::ranges::count_if(readings, [](const Reading& one) { return one.state.behind; }));
  // By whole seconds, so that streams which keep up do not change places.
  std::ranges::sort(readings, {}, [](const Reading& one) {
    return std::tuple(-(one.late_ns / kSecond), !one.state.behind, -one.state.backlog_bytes,
                      one.stream->id);
  });
  readings.resize(std::min(readings.size(), kMaxReportedStreams));

  const TopologyRef topology = backend.cluster.topology();
  dispatch::Offsets heads;
  for (const dispatch::PartitionState& state : backend.lanes.States()) {
    heads[state.partition] = state.head.next_offset;
  }
  for (const auto& [stream, state, late_ns] : readings) {
    const Call& call = *stream->call;
    v1::StreamStatus& out = *status.add_streams();
    out.set_id(stream->id);
    out.set_client_name(call.subscription().request.client_name());
    out.set_principal(call.caller().principal->name);
    out.set_subject(call.caller().principal->subject);
    out.set_peer(call.caller().peer);
    ReportSelection(*stream, out);
    out.set_phase(state.behind && state.phase == v1::PHASE_LIVE ? v1::PHASE_REPLAY : state.phase);
    out.set_backlog_bytes(state.backlog_bytes);
    out.set_updates_sent(call.updates_sent());
    out.set_start_time_ns(stream->start_time_ns);
    out.set_relayed(call.subscription().kind == CallKind::kRelayed);
    out.set_late_seconds(static_cast<double>(late_ns) / 1e9);
    if (state.behind || late_ns >= kSecond) {
      out.set_late_records(RecordsBehind(*stream, *topology, heads));
    }
  }
}

}  // namespace tickgate::gateway
