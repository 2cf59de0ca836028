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
  for (const char* name :
       {"API_KEY", "NCCL_APIKEY", "hf_token", "UCX_PASSWORD2", "AWS_SECRET_ID", "SLURM_JWT",
        "GITHUB_PAT", "MYSQL_PWD", "db_pass", "API_KEYS", "SSHPASS", "Pwd"})
    EXPECT_TRUE(is_secret_name(name)) << name;
  for (const char* name : {"NCCL_IB_PKEY", "UCX_RKEY_PTR_SEG_SIZE", "MAX_TOKENS", "NCCL_ALGO",
                           "PWD", "PATH", "NCCL_PAT_ENABLE", "TWO_PASS", "pass", ""})
    EXPECT_FALSE(is_secret_name(name)) << name;
}

TEST(Secrets, LeaveTheRestOfACommand) {
  using Words = std::vector<std::string>;
  EXPECT_EQ(without_secrets(Words{"--env", "A_KEY=a b=c", "--env=B_KEY=a b", "--set", "key=1",
                                  "-x C_KEY=c -x D=d", "env E_KEY='e f' gdb"}),
            (Words{"--env", "A_KEY=(hidden)", "--env=B_KEY=(hidden)", "--set", "key=1",
                   "-x C_KEY=(hidden) -x D=d", "env E_KEY=(hidden) gdb"}));
  EXPECT_EQ(without_secrets(Words{"-b", "8", "--token", "a b", "--api-key=c", "--token", "--ci"}),
            (Words{"-b", "8", "--token", "(hidden)", "--api-key=(hidden)", "--token", "--ci"}));
}

TEST(Secrets, AreHiddenInText) {
  for (const auto& [text, shown] : std::vector<std::pair<std::string, std::string>>{
           {"failure MY_TOKEN=abc / unhandled", "failure MY_TOKEN=(hidden) / unhandled"},
           {"A_KEY='a b\nnext line", "A_KEY=(hidden)\nnext line"},
           {"password = sesame1 given", "password = (hidden) given"},
           {"login --token sesame1 -v", "login --token (hidden) -v"},
           {"{'HF_TOKEN': 'sesame1', 'A': 'b'}", "{'HF_TOKEN': '(hidden)', 'A': 'b'}"},
           {R"({"api_key": "a \" b"})", R"x({"api_key": "(hidden)"})x"},
           {R"({\"password\": \"a b\"})", R"x({\"password\": \"(hidden)\"})x"},
           {"['login', '--api-key', 'sesame1']", "['login', '--api-key', '(hidden)']"},
           {"-x 'A_KEY=a b' -v", "-x 'A_KEY=(hidden)' -v"},
           {"Cookie: a=b; c=d\nnext", "Cookie: (hidden)\nnext"},
           {"curl -u me:pw -v", "curl -u (hidden) -v"},
           {"https://host/x?sv=1&sig=sesame1", "https://host/x?sv=1&sig=(hidden)"},
           {"NCCL_A_TOKEN set by environment to x", "NCCL_A_TOKEN set by environment to (hidden)"},
           {"Authorization: Bearer sesame1", "Authorization: Bearer (hidden)"},
           {"at http://me:pw@proxy:3128/a@b", "at http://(hidden)@b"},
           {"http://me:p/w@d@proxy or ftp://me@host/x",
            "http://(hidden)@proxy or ftp://(hidden)@host/x"},
           {"a://u:1@h,b://v:2@i", "a://(hidden)@h,b://(hidden)@i"},
           {"proxy=me:pw@proxy:3128", "proxy=(hidden)@proxy:3128"},
           {"https://host/file?key=sesame1", "https://host/file?key=(hidden)"}}) {
    EXPECT_EQ(without_secrets(text), shown);
    EXPECT_EQ(without_secrets(shown), shown);
  }
  for (const std::string text :
       {"one_shot:blocks=16@new: wrong", "nccl@ring/ll128", "image:24.01@sha256:ab12", "me@host",
        "https://host:8080/model@main", "sorted(x, key=lambda y: y)", "num_token=4096",
        "unexpected token: x", "forward_pass: 3.2ms", "['query', 'key', 'value']", "python -u a.py",
        "missing_keys=[a]", "if (my_key == 3)", "NCCL_IB_PKEY=0x7fff", "--env A_KEY=\"$A_KEY\""})
    EXPECT_EQ(without_secrets(text), text);
}

TEST(Secrets, AreHiddenWithoutTheirNamesOnceTheyAreKnown) {
  const SecretValues secrets({{"HF_TOKEN", "sesame1"},
                              {"https_proxy", "http://me:sesame2@proxy"},
                              {"ANY", "sesame3"},
                              {"NCCL_ALGO", "CollnetDirect"}},
                             {"--token", "sesame4"});
  EXPECT_EQ(secrets.hide_in_record("sesame1 sesame2 ANY=sesame3 sesame4 NCCL_ALGO=CollnetDirect"),
            "(hidden) (hidden) ANY=(hidden) (hidden) NCCL_ALGO=CollnetDirect");
}

TEST(Secrets, AreHiddenAlsoInPieces) {
  const SecretValues secrets({{"SSH_KEY", "sesame1\nsesame2"}}, {"-x 'A_KEY=a sesame3'"});
  EXPECT_EQ(secrets.hide_in(R"(sesame2 'sesame1\nsesame2' sesame3)"),
            R"x((hidden) '(hidden)\n(hidden)' (hidden))x");
}

TEST(Secrets, LeaveNoTraceInResultsAndKeepRowsApart) {
  Results results{.settings = {{"env API_KEY", "sesame0"}, {"seed", "7"}}};
  results.environment.variables = {{"API_KEY", "sesame0"}, {"NCCL_ALGO", "Ring"}};
  results.environment.command = {"run", "--env", "my_token=sesame1", "--env", "my_token=sesame2"};
  for (const char* value : {"sesame1", "sesame2", "sesame1"}) {
    results.rows.push_back({{.params = {{"key", 4}, {"my_token", value}}},
                            {.message = "sesame0 or sesame2 was refused"}});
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
