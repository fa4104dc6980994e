#include "gateway/publish/publisher.h"

#include <memory>
#include <set>
#include <utility>

#include "gateway/publish/checks.h"
#include "kafka/producer.h"

namespace tickgate::gateway {
namespace {

void Describe(const v1::PublishRequest& request, AuditEntry& call) {
  std::set<std::string_view> symbols;
  for (const v1::PublishRecord& record : request.records()) {
    symbols.insert(record.symbol());
    call.bytes += std::ssize(record.payload());
  }
  call.records = request.records_size();
  v1::SubscribeRequest& selection = call.selection.emplace();
  selection.add_topics(request.topic());
  selection.set_client_name(request.client_name());
  for (const std::string_view symbol : symbols) selection.add_symbols(symbol);
}

}  // namespace

Publisher::Publisher(const Options& options, ClusterWatch& cluster, MakeTopic make_topic)
    : options_(options),
      cluster_(cluster),
      make_topic_(std::move(make_topic)),
      allowance_(options.limits),
      courier_(std::bind_front(&kafka::Producer::Create, options.kafka)) {
  if (options.publish_topics.empty()) return;
  // An idle producer is polled too, or its reports of lost connections would pile up.
  loop_.Start("tg-publish",
              [this] { return courier_.Step() ? absl::ZeroDuration() : absl::Seconds(1); });
}

void Publisher::Publish(AuditEntry& call, std::string_view bytes, Executor& tasks,
                        const Courier::Done& done) {
  const Principal& principal = *call.principal;
  absl::StatusOr<v1::PublishRequest> request = ReadPublishRequest(bytes, options_, principal);
  if (!request.ok()) return done(request.status());
  if (!options_.audit_log.empty()) Describe(*request, call);
  // A refusal now is better than records in doubt later.
  if (absl::Status health = cluster_.health(); !health.ok()) return done(health);
  const auto schema = FindPublishTopic(request->topic(), *cluster_.topology(), options_, principal);
  if (!absl::IsNotFound(schema.status())) {
    return Write(call, *std::move(request), schema, tasks, done);
  }
  const auto held = std::make_shared<v1::PublishRequest>(*std::move(request));
  LookFor(held->topic(), tasks,
          [=, this, &call, &principal, &tasks](const absl::StatusOr<TopologyRef>& fresh) {
            if (!fresh.ok()) return done(fresh.status());
            const auto found = FindPublishTopic(held->topic(), **fresh, options_, principal);
            Write(call, std::move(*held), found, tasks, done);
          });
}

void Publisher::LookFor(const std::string& topic, Executor& tasks,
                        const ClusterWatch::Then<TopologyRef>& then) {
  const auto ask = [this, &tasks, then] {
    cluster_.AskTopology(tasks.NowNs(), [&tasks, then](absl::StatusOr<TopologyRef> fresh) {
      if (!fresh.ok()) fresh = absl::UnavailableError(fresh.status().message());
      tasks.Post([then, fresh] { then(fresh); });
    });
  };
  if (!make_topic_) return ask();
  topic_maker_.Post([this, topic, then, ask] {
    const absl::Status made = make_topic_(topic);
    made.ok() ? ask() : then(made);
  });
}

void Publisher::Write(AuditEntry& call, v1::PublishRequest request,
                      const absl::StatusOr<const market::Schema*>& schema, const Clock& clock,
                      const Courier::Done& done) {
  const Principal& principal = *call.principal;
  if (!schema.ok()) return done(schema.status());
  if (request.records().empty()) return done(v1::PublishResponse());
  int64_t bytes = 0;
  for (const v1::PublishRecord& record : request.records()) {
    bytes += PublishedBytes(record, principal);
  }
  // Before the records are decoded, so that the rate bounds that work too.
  absl::Status status =
      allowance_.Take(principal.name, request.records_size(), bytes, clock.NowNs());
  if (!status.ok()) return done(status);
  const auto finish = [this, &call, bytes,
                       done](const absl::StatusOr<v1::PublishResponse>& outcome) {
    if (outcome.ok() || absl::IsAborted(outcome.status())) call.event = AuditEntry::Event::kPublish;
    allowance_.Return(bytes);
    done(outcome);
  };
  status = CheckRecords(request, **schema, options_, principal, clock.WallNs());
  if (!status.ok()) return finish(status);
  request.set_topic((*schema)->topic());
  call.topics = {request.topic()};
  courier_.Add({std::move(request), principal.name, finish});
  loop_.Poke();
}

void Publisher::Stop(absl::Duration patience) {
  loop_.Stop();
  courier_.Close(patience);
}

void Publisher::Report(v1::Totals& totals) const {
  totals.set_records_published(courier_.records_written());
  totals.set_publish_failures(courier_.failures());
}

}  // namespace tickgate::gateway
