// OAUTHBEARER tokens from a file or a command, kept fresh for all of a process's clients.
#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "kafka/bearer_token.h"
#include "kafka/client_config.h"

namespace tickgate::kafka {

// One thread gets each token and hands it to every client. librdkafka's refresh callback is not
// used: it needs a poll or another thread for each client, a slow command in it would hold up the
// client's closing, and it would not notice a file's change. Thread-safe.
class TokenSource {
 public:
  // The source that `settings` name, shared with whoever else holds it; or null if they name none.
  // `conf` has the rest of the settings. Fails if the two do not fit together, or if the source is
  // new and gives no token, which it may take a command's time-out to learn.
  static absl::StatusOr<std::shared_ptr<TokenSource>> For(const Settings& settings,
                                                          const rd_kafka_conf_t* conf);
  // Kills a command that is running.
  ~TokenSource();

  // Gives `client` the token now and at each renewal, until Remove, which must come before the
  // client is destroyed. Fails if its sasl.oauthbearer.extensions are malformed.
  absl::Status Add(rd_kafka_t* client);
  void Remove(rd_kafka_t* client);

  // Empty while the token is valid. Clients may be shown it, so the details are only logged.
  std::string Problem() const;

 private:
  // One of the two is empty.
  TokenSource(std::string file, std::string command);

  absl::StatusOr<BearerToken> Fetch() const;
  absl::Status Renew();
  absl::Duration Step();

  const std::string file_;
  const std::string command_;
  std::atomic<bool> stopping_ = false;
  // These two belong to the loop, once it has started.
  absl::Time due_;
  absl::Duration backoff_;
  mutable Mutex mutex_;
  BearerToken token_ ABSL_GUARDED_BY(mutex_);
  bool failing_ ABSL_GUARDED_BY(mutex_) = false;
  // Each with its extensions' names and values in turn.
  std::map<rd_kafka_t*, std::vector<std::string>> clients_ ABSL_GUARDED_BY(mutex_);
  Loop loop_;
};

}  // namespace tickgate::kafka
