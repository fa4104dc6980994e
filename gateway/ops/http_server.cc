#include "gateway/ops/http_server.h"

#include <chrono>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/notification.h"
#include "base/mutex.h"
#include "gateway/ops/assets.h"
#include "gateway/ops/history.h"
#include "gateway/ops/http_listener.h"
#include "gateway/ops/metrics.h"
#include "gateway/ops/process_usage.h"
#include "gateway/ops/status_view.h"
#include "google/protobuf/json/json.h"

namespace tickgate::gateway {
namespace {

HttpResponse Text(int code, std::string_view line) { return {code, absl::StrCat(line, "\n")}; }

HttpResponse Asset(std::string_view path) {
  const std::string_view name = path == "/" ? "index.html" : absl::StripPrefix(path, "/");
  const std::string_view text = FindAsset(name);
  if (text.empty()) return Text(404, "not found; try /, /metrics, /healthz or /readyz");
  return {200, std::string(text),
          name.ends_with(".js")    ? "text/javascript; charset=utf-8"
          : name.ends_with(".css") ? "text/css; charset=utf-8"
          : name.ends_with(".svg") ? "image/svg+xml"
                                   : "text/html; charset=utf-8"};
}

class Server final : public HttpServer {
 public:
  Server(const Options& options, const Authenticator& authenticator, Sources sources)
      : access_(options.access), authenticator_(authenticator), sources_(std::move(sources)) {}

  ~Server() override {
    stopping_.Notify();
    if (sampler_.joinable()) sampler_.join();
    listener_.reset();
  }

  absl::Status Listen(std::string_view address) {
    auto listener = HttpListener::Start(address, [this](const auto& r) { return Route(r); });
    if (!listener.ok()) return listener.status();
    listener_ = *std::move(listener);
    sampler_ = std::thread([this] { Sample(); });
    return absl::OkStatus();
  }

  std::string address() const override { return listener_->address(); }

 private:
  HttpResponse Route(const HttpRequest& request) const {
    if (request.path == "/healthz") return Text(200, "ok");
    if (request.path == "/readyz") {
      const absl::Status ready = sources_.readiness();
      return ready.ok() ? Text(200, "ready") : Text(503, ready.message());
    }
    if (request.path == "/metrics") {
      return {200, RenderMetrics(sources_.status(), ReadProcessUsage()),
              "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (request.path == "/status.json") return StatusJson(request);
    return Asset(request.path);
  }

  // All that the page shows.
  HttpResponse StatusJson(const HttpRequest& request) const {
    const auto viewer = IdentifyViewer(access_, authenticator_, request);
    if (!viewer.ok()) {
      if (sources_.on_refused) sources_.on_refused(request.peer_ip, viewer.status());
      return Text(absl::IsUnavailable(viewer.status()) ? 503 : 401, viewer.status().message());
    }
    const Principal* principal = viewer->get();
    v1::GetStatusResponse status = sources_.status();
    if (principal != nullptr) {
      Redact(*principal, status);
    } else {
      RedactForAnonymous(status);
    }

    google::protobuf::json::PrintOptions options;
    options.always_print_fields_with_no_presence = true;
    options.preserve_proto_field_names = true;
    options.unquote_int64_if_possible = true;
    std::string json;
    const absl::Status printed =
        google::protobuf::json::MessageToJsonString(status, &json, options);
    if (!printed.ok()) return Text(500, printed.message());

    const char* view = !principal ? "anonymous" : principal->is_operator ? "operator" : "client";
    const MutexLock lock(mutex_);
    return {200,
            absl::StrFormat(R"({"view":"%s","takes_token":%v,"status":%s,"history":%s})", view,
                            !access_.tokens.empty(), json, history_.Json(status)),
            "application/json"};
  }

  // Waits before the first sample, because the caller of Start may not have finished starting.
  void Sample() {
    auto last = std::chrono::steady_clock::now();
    while (!stopping_.WaitForNotificationWithTimeout(History::kInterval)) {
      const v1::GetStatusResponse status = sources_.status();
      const ProcessUsage process = ReadProcessUsage();
      const auto now = std::chrono::steady_clock::now();
      const MutexLock lock(mutex_);
      history_.Add(status, process, absl::FromChrono(now - std::exchange(last, now)));
    }
  }

  const AccessOptions access_;
  const Authenticator& authenticator_;
  const Sources sources_;
  absl::Notification stopping_;
  std::unique_ptr<HttpListener> listener_;
  std::thread sampler_;

  mutable Mutex mutex_;
  History history_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Options& options,
                                                              const Authenticator& authenticator,
                                                              Sources sources) {
  auto server = std::make_unique<Server>(options, authenticator, std::move(sources));
  if (absl::Status status = server->Listen(options.http_listen); !status.ok()) return status;
  return std::unique_ptr<HttpServer>(std::move(server));
}

}  // namespace tickgate::gateway
