#include "gateway/grpc/poller.h"

#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/threads.h"

namespace tickgate::gateway {

Poller::Poller(const std::string& name, int threads) : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  for (int i = 0; i < threads && epoll_ >= 0; ++i) {
    std::thread([this, own_name = absl::StrCat(name, "-", i)] {
      SetUpThread(own_name);
      Run();
    }).detach();
  }
}

bool Poller::Control(int operation, int socket, bool output) const {
  epoll_event event{.events = EPOLLET | EPOLLIN | EPOLLRDHUP | (output ? uint32_t{EPOLLOUT} : 0),
                    .data = {.fd = socket}};
  return epoll_ctl(epoll_, operation, socket, &event) == 0;
}

absl::Status Poller::Watch(int socket, Handler handler) {
  const MutexLock lock(mutex_);
  if (!Control(EPOLL_CTL_ADD, socket, false)) return absl::ErrnoToStatus(errno, "epoll_ctl");
  handlers_[socket] = std::make_shared<Handler>(std::move(handler));
  return absl::OkStatus();
}

void Poller::WatchOutput(int socket, bool wanted) const { Control(EPOLL_CTL_MOD, socket, wanted); }

void Poller::Forget(int socket) {
  Control(EPOLL_CTL_DEL, socket, false);
  MutexLock lock(mutex_);
  const auto forgotten = handlers_.extract(socket);
  lock.Unlock();
}

void Poller::Run() {
  std::array<epoll_event, 64> events{};
  while (true) {
    const int count = epoll_wait(epoll_, events.data(), events.size(), -1);
    for (int i = 0; i < count; ++i) {
      MutexLock lock(mutex_);
      const auto found = handlers_.find(int{events[i].data.fd});
      if (found == handlers_.end()) continue;
      const std::shared_ptr<Handler> handler = found->second;
      lock.Unlock();
      (*handler)(events[i].events);
    }
  }
}

}  // namespace tickgate::gateway
