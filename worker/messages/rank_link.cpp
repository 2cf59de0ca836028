#include "worker/messages/rank_link.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/errors.hpp"

namespace ranksweep {
namespace {

fs::path take_page_path() {
  const auto path = variable(watchdog_variable);
  if (!path) throw Error("a rank is not for use by hand, and a --wrap command must keep variables");
  unsetenv(watchdog_variable);
  return *path;
}

}  // namespace

RankPage& map_page(const Descriptor& file) {
  void* memory = MAP_FAILED;
  if (ftruncate(file.number(), sizeof(RankPage)) == 0)
    memory = mmap(nullptr, sizeof(RankPage), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  if (memory == MAP_FAILED) throw_file_error("map", file.path());
  return *static_cast<RankPage*>(memory);
}

RankLink::RankLink()
    : page_path_(take_page_path()),
      page_(map_page(Descriptor(page_path_, O_RDWR))),
      orders_(watchdog_file(page_.orders)),
      journal_(watchdog_file(page_.journal), O_WRONLY) {}

fs::path RankLink::watchdog_file(int descriptor) const {
  return page_path_.parent_path() / std::to_string(descriptor);
}

std::string RankLink::next_order() {
  using namespace std::chrono_literals;
  if (unread_orders_.empty()) unread_orders_ = orders_.take_lines();
  for (auto nap = 100us; unread_orders_.empty(); nap = std::min(nap * 2, 10'000us)) {
    std::this_thread::sleep_for(nap);
    unread_orders_ = orders_.take_lines();
  }
  std::string order = unread_orders_.substr(0, unread_orders_.find('\n'));
  unread_orders_.erase(0, order.size() + 1);
  return order;
}

void RankLink::redirect_output() const {
  const Descriptor output(watchdog_file(page_.output), O_WRONLY | O_APPEND);
  std::fflush(nullptr);
  dup2(output.number(), STDOUT_FILENO);
  dup2(output.number(), STDERR_FILENO);
}

}  // namespace ranksweep
