#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/sim/ptx/kernel.hpp"
#include "tests/sim/ptx/statement.hpp"

namespace sim::ptx {

// Collects a kernel's instructions, and resolves names through nested scopes.
class Builder {
 public:
  void open_scope() { scopes_.emplace_back(); }
  void close_scope();

  // Takes "%p1" or a range such as "%r<80>".
  void declare_register(const std::string& name);
  void declare_variable(const Variable& variable);
  void declare_kernel_parameter(const Variable& variable);
  void bind(const std::string& name, Operand value) { scopes_.back().names[name] = value; }
  void place_label(const std::string& name);

  // Later instructions take their guard and text from this statement.
  void begin(const Statement& statement);
  Operand operand(const std::string& text);
  // All of the statement's operands, with lists flattened.
  std::vector<Operand> operands(const Statement& statement);
  Operand constant(std::uint64_t value);
  // Valid until the next statement.
  Operand temporary();
  // The flag behind add.cc and addc.
  Operand carry();

  Instruction& emit(Handler handler, const std::vector<Operand>& operands = {});
  // Emits an instruction whose result is a temporary, and returns that.
  Operand compute(Handler handler, std::vector<Operand> sources);
  Instruction& emit_branch(const std::string& label);

  Kernel finish();

 private:
  struct Jump {
    std::size_t instruction;
    std::string label;
  };
  struct Scope {
    std::map<std::string, Operand> names;
    std::vector<std::string> register_prefixes;
    std::map<std::string, std::size_t> labels;
    std::vector<Jump> jumps;
  };

  Operand new_register() { return static_cast<Operand>(kernel_.registers++); }
  Operand new_constant(std::uint64_t value);

  Kernel kernel_;
  std::vector<Scope> scopes_;
  std::map<std::uint64_t, Operand> constants_;
  std::vector<Operand> temporaries_;
  std::size_t temporaries_used_ = 0;
  Operand carry_ = sink;
  // Dynamic shared memory follows the static variables, so its address is known only at the end.
  Operand dynamic_shared_ = new_constant(0);
  Instruction pattern_;
};

}  // namespace sim::ptx
