#include "core/secrets.hpp"

#include <sstream>

#include <gtest/gtest.h>

#include "core/results_file.hpp"

namespace ranksweep {
namespace {

std::string as_file(const Results& results) {
  std::ostringstream out;
  write_results(out, results);
  return out.str();
}

TEST(Secrets, AreKnownByTheirNames) {
  for (const char* name : {"API_KEY", "NCCL_APIKEY", "hf_token", "UCX_PASSWORD2", "AWS_SECRET_ID"})
    EXPECT_TRUE(is_secret_name(name)) << name;
  for (const char* name : {"NCCL_IB_PKEY", "UCX_RKEY_PTR_SEG_SIZE", "MAX_TOKENS", "NCCL_ALGO", ""})
    EXPECT_FALSE(is_secret_name(name)) << name;
}

TEST(Secrets, LeaveTheRestOfACommand) {
  using Words = std::vector<std::string>;
  EXPECT_EQ(without_secrets(Words{"--env", "A_KEY=a b=c", "--env=B_KEY=a b", "--set", "key=1",
                                  "-x C_KEY=c -x D=d", "env E_KEY='e f' gdb"}),
            (Words{"--env", "A_KEY=(hidden)", "--env=B_KEY=(hidden)", "--set", "key=1",
                   "-x C_KEY=(hidden) -x D=d", "env E_KEY=(hidden) gdb"}));
}

TEST(Secrets, LeaveNoTraceInResultsAndKeepRowsApart) {
  Results results{.settings = {{"env API_KEY", "sesame0"}, {"seed", "7"}}};
  results.environment.variables = {{"API_KEY", "sesame0"}, {"NCCL_ALGO", "Ring"}};
  results.environment.command = {"run", "--env", "my_token=sesame1", "--env", "my_token=sesame2"};
  for (const char* value : {"sesame1", "sesame2", "sesame1"}) {
    results.rows.push_back(
        {.params = {{"key", 4}, {"my_token", value}}, .message = "sesame0 or sesame2 was refused"});
  }
  const Results hidden = without_secrets(results);
  EXPECT_EQ(as_file(hidden).find("sesame"), std::string::npos) << as_file(hidden);
  EXPECT_EQ(format_params(hidden.rows[1].params), "key=4 my_token=(hidden 2)");
  EXPECT_EQ(row_identity(hidden.rows[0]), row_identity(hidden.rows[2]));
  EXPECT_EQ(hidden.environment.variables.at("NCCL_ALGO"), "Ring");
  EXPECT_EQ(as_file(without_secrets(hidden)), as_file(hidden));
}

}  // namespace
}  // namespace ranksweep
