#include "gateway/ops/process_usage.h"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

namespace tickgate::gateway {

ProcessUsage ReadProcessUsage() {
  ProcessUsage usage;
  if (timespec cpu; clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu) == 0) {
    usage.cpu_seconds = cpu.tv_sec + cpu.tv_nsec / 1e9;
  }
  if (int64_t mapped, resident; std::ifstream("/proc/self/statm") >> mapped >> resident) {
    usage.resident_bytes = resident * sysconf(_SC_PAGESIZE);
  }
  std::error_code error;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end; file != end;
       file.increment(error)) {
    ++usage.open_files;
  }
  if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) usage.max_open_files = files.rlim_cur;
  return usage;
}

}  // namespace tickgate::gateway
