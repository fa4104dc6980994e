// Clients of a gateway that speak gRPC over plain HTTP/2, a connection each, all on one thread.
// A stock client spends more on a response than the gateway does, so many of them would measure
// their own share of the machine.
//
//   light_clients clients=N first=N (symbols=N | chain=1) SELECTION
//
//   connect 127.0.0.1:PORT   subscribes, and waits for SUBSCRIBED
//   report SENT              see Audience

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "bench/tools/audience.h"
#include "bench/tools/control.h"
#include "bench/tools/responses.h"
#include "bench/tools/selection.h"
#include "bench/tools/sockets.h"

namespace tickgate::bench {
namespace {

constexpr size_t kPrefixBytes = 5;  // Of a gRPC message: a flag, and its size.
// The window and the frame size with which a stock client starts.
constexpr uint32_t kWindowBytes = 4 << 20;

void Check(int64_t result) {
  if (result < 0) Die(absl::StrCat("HTTP/2: ", nghttp2_strerror(static_cast<int>(result))));
}

nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

class Client {
 public:
  Client(int port, size_t number, const v1::SubscribeRequest& request, Audience& audience)
      : socket_(port),
        number_(number),
        raw_(request.format() == v1::FORMAT_RAW),
        audience_(audience),
        unsent_(kPrefixBytes, '\0') {
    const uint32_t size = htonl(static_cast<uint32_t>(request.ByteSizeLong()));
    std::memcpy(&unsent_[1], &size, sizeof size);
    unsent_ += request.SerializeAsString();
    Open();
  }

  const Socket& socket() const { return socket_; }
  bool subscribed() const { return state_.subscribed; }

  // The audience's mutex is held.
  void Receive(std::string_view bytes, int64_t now_ns) {
    now_ns_ = now_ns;
    Check(nghttp2_session_mem_recv2(session_.get(), reinterpret_cast<const uint8_t*>(bytes.data()),
                                    bytes.size()));
    Flush();
  }

 private:
  void Open() {
    nghttp2_session_callbacks* callbacks = nullptr;
    Check(nghttp2_session_callbacks_new(&callbacks));
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks,
        [](nghttp2_session*, uint8_t, int32_t, const uint8_t* data, size_t size, void* self) {
          static_cast<Client*>(self)->OnData({reinterpret_cast<const char*>(data), size});
          return 0;
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        callbacks, [](nghttp2_session*, int32_t, uint32_t, void*) -> int {
          Die("the gateway ended a stream");
        });
    nghttp2_session* session = nullptr;
    Check(nghttp2_session_client_new(&session, callbacks, this));
    session_.reset(session);
    nghttp2_session_callbacks_del(callbacks);

    const std::array<nghttp2_settings_entry, 2> settings = {
        {{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindowBytes},
         {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, kWindowBytes}}};
    Check(nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size()));
    Check(nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, kWindowBytes));
    const std::array headers = {Header(":method", "POST"),
                                Header(":scheme", "http"),
                                Header(":path", "/tickgate.v1.MarketData/Subscribe"),
                                Header(":authority", "localhost"),
                                Header("content-type", "application/grpc"),
                                Header("te", "trailers")};
    const nghttp2_data_provider2 body{.source = {.ptr = &unsent_}, .read_callback = GiveRequest};
    Check(
        nghttp2_submit_request2(session, nullptr, headers.data(), headers.size(), &body, nullptr));
    Flush();
  }

  static nghttp2_ssize GiveRequest(nghttp2_session* /*session*/, int32_t /*stream*/, uint8_t* out,
                                   size_t room, uint32_t* flags, nghttp2_data_source* source,
                                   void* /*self*/) {
    std::string& unsent = *static_cast<std::string*>(source->ptr);
    const size_t size = unsent.copy(reinterpret_cast<char*>(out), room);
    if (unsent.erase(0, size).empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<nghttp2_ssize>(size);
  }

  void Flush() {
    const uint8_t* data = nullptr;
    while (const nghttp2_ssize size = nghttp2_session_mem_send2(session_.get(), &data)) {
      Check(size);
      socket_.Write({reinterpret_cast<const char*>(data), static_cast<size_t>(size)});
    }
  }

  void OnData(std::string_view bytes) {
    if (!partial_.empty()) bytes = partial_.append(bytes);
    const size_t whole = bytes.size();
    while (bytes.size() >= kPrefixBytes) {
      uint32_t size = 0;
      std::memcpy(&size, &bytes[1], sizeof size);
      size = ntohl(size);
      if (bytes.size() < kPrefixBytes + size) break;
      ReadResponse(bytes.substr(kPrefixBytes, size), number_, raw_, now_ns_, audience_, state_,
                   /*cursor=*/nullptr);
      bytes.remove_prefix(kPrefixBytes + size);
    }
    partial_.empty() ? partial_.assign(bytes) : partial_.erase(0, whole - bytes.size());
  }

  const Socket socket_;
  const size_t number_;
  const bool raw_;
  Audience& audience_;
  std::string unsent_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{nullptr,
                                                                        nghttp2_session_del};
  std::string partial_;  // The start of a response.
  StreamState state_;
  int64_t now_ns_ = 0;
};

[[noreturn]] void Run(const Arguments& arguments) {
  Audience audience(arguments);
  std::deque<Client> clients;
  const Poller poller;
  const std::jthread receiver([&] {
    std::vector<char> buffer(size_t{256} << 10);
    poller.Run([&](size_t number) {
      const std::scoped_lock lock(audience.mutex());
      const size_t size = clients[number].socket().Read(buffer);
      clients[number].Receive({buffer.data(), size}, NowNs());
    });
  });
  const auto connect = [&](const std::vector<std::string>& words) {
    const auto port = static_cast<int>(ToInt(words[0].substr(words[0].rfind(':') + 1)));
    for (int i = 0; i < arguments.Int("clients", 1); ++i) {
      Selection selection = Select(arguments, audience.feed(), i);
      audience.Join(std::move(selection.rows), selection.terms);
      const std::scoped_lock lock(audience.mutex());
      const size_t number = clients.size();
      poller.Add(clients.emplace_back(port, number, selection.request, audience).socket(), number);
    }
    audience.Await("streams got no SUBSCRIBED",
                   [&] { return std::ranges::count(clients, false, &Client::subscribed); });
    return Answer{};
  };
  Serve({{"connect", 1, connect}, audience.ReportCommand()});
}

}  // namespace
}  // namespace tickgate::bench

int main(int argc, char** argv) { tickgate::bench::Run({argc, argv}); }
