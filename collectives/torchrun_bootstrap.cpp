#include <unistd.h>

#include <fstream>

#include "collectives/bootstrap.hpp"
#include "collectives/exchange_control.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/spool.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

int number_in(const char* name) {
  return static_cast<int>(parse_integer(variable(name).value_or("")).value_or(0));
}

/// Only torch can talk to its store, so a Python process does that for each rank. It answers each
/// line with a line; python/ranksweep/_store.py describes them.
class TorchrunBootstrap final : public Bootstrap {
 public:
  TorchrunBootstrap()
      : client_(spawn({.words = {variable(python_variable).value_or(""), "-m", "ranksweep._store"},
                       .input = requests_.read_end(),
                       .output = answers_.write_end(),
                       .detached = true})),
        to_client_(path_of_descriptor(requests_.write_end())),
        from_client_(path_of_descriptor(answers_.read_end())) {
    // The other pipe keeps its read end, so that a dead client cannot raise SIGPIPE.
    answers_.close_write_end();
  }

  Control control() const override { return control_; }

  fs::path open_relay(const fs::path& inbox, double /*patience*/) override {
    return ask("relay " + inbox.string());
  }

  void finish() override {
    ask("finish");
    wait_for(client_);
  }

 private:
  std::string ask(const std::string& request) {
    std::string answer;
    to_client_ << request << '\n' << std::flush;
    if (!std::getline(from_client_, answer))
      throw Error("the connection to torchrun's store broke");
    return answer;
  }

  std::optional<Arguments> exchange(const std::vector<int>& ranks, const std::string& bytes,
                                    std::optional<double> seconds) {
    const std::string answer = ask(fmt::format("exchange {} {} {}", fmt::join(ranks, ","),
                                               seconds.value_or(0), to_base64(bytes)));
    if (answer == "late!") return std::nullopt;
    Arguments all = split(answer, ',');
    all.resize(ranks.size());
    for (std::string& text : all) text = from_base64(text);
    return all;
  }

  Pipe requests_;
  Pipe answers_;
  pid_t client_;
  std::ofstream to_client_;
  std::ifstream from_client_;
  Control control_ = control_over(std::bind_front(&TorchrunBootstrap::exchange, this),
                                  number_in("RANK"), number_in("WORLD_SIZE"));
};

}  // namespace

std::unique_ptr<Bootstrap> join_torchrun_job() { return std::make_unique<TorchrunBootstrap>(); }

}  // namespace ranksweep
