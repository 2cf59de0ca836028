#include "tests/sim/ptx/translate.hpp"

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/text.hpp"
#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

// Not a valid PTX name, so it cannot clash with a label of the routine.
constexpr const char* return_label = "end of call";

void trap(Warp& /*warp*/, const Instruction& /*instruction*/) {
  throw Failure(CUDA_ERROR_LAUNCH_FAILED, "the kernel trapped");
}

class Translator {
 public:
  explicit Translator(const Source& source) : source_(source) {}

  Kernel translate_entry(const Routine& entry, const Addresses& variables) {
    builder_.open_scope();
    for (const auto& [name, address] : variables) builder_.bind(name, builder_.constant(address));
    for (const Variable& variable : source_.variables) {
      if (variable.space == "shared") builder_.declare_variable(variable);
    }
    for (const Variable& parameter : entry.parameters) builder_.declare_kernel_parameter(parameter);
    translate_body(entry);
    builder_.close_scope();
    Kernel kernel = builder_.finish();
    kernel.name = entry.name;
    kernel.bounds = entry.bounds;
    return kernel;
  }

 private:
  void translate_body(const Routine& routine) {
    if (std::count(calls_.begin(), calls_.end(), &routine) != 0) {
      refuse("the recursive function " + routine.name);
    }
    calls_.push_back(&routine);
    std::string label;
    for (const std::string& text : routine.statements) {
      if (text == "{") {
        builder_.open_scope();
      } else if (text == "}") {
        builder_.close_scope();
      } else if (text.ends_with(':')) {
        label = text.substr(0, text.size() - 1);
        builder_.place_label(label);
      } else if (text.starts_with('.')) {
        translate_directive(text, label);
      } else {
        translate_instruction(Statement(text));
      }
    }
    builder_.place_label(return_label);
    calls_.pop_back();
  }

  void translate_directive(const std::string& text, const std::string& label) {
    const auto words = split(text, " \t,.");
    if (words[0] == "reg") {
      if (!parse_type(words.at(1))) refuse(text);
      for (std::size_t i = 2; i < words.size(); ++i) builder_.declare_register(words[i]);
    } else if (words[0] == "branchtargets") {
      jump_tables_[label].assign(words.begin() + 1, words.end());
    } else if (words[0] != "pragma") {
      builder_.declare_variable(parse_variable(text));
    }
  }

  void translate_instruction(const Statement& statement) {
    builder_.begin(statement);
    if (translate_control(statement)) return;
    for (const auto decode :
         {decode_cluster, decode_move, decode_memory, decode_atomic, decode_comparison,
          decode_conversion, decode_synchronisation, decode_matrix, decode_integer, decode_real}) {
      Statement attempt = statement;
      if (decode(attempt, builder_) && attempt.modifiers.empty()) return;
    }
    refuse(statement.text);
  }

  bool translate_control(const Statement& statement) {
    const std::string& opcode = statement.opcode;
    if (opcode == "bra") {
      builder_.emit_branch(statement.operands.at(0).at(0));
    } else if (opcode == "exit" || (opcode == "ret" && calls_.size() == 1)) {
      builder_.emit(nullptr).flow = Flow::exit;
    } else if (opcode == "ret") {
      builder_.emit_branch(return_label);
    } else if (opcode == "trap") {
      builder_.emit(trap);
    } else if (opcode == "brx" && statement.guard.empty()) {
      translate_jump_table(statement);
    } else if (opcode == "call" && statement.guard.empty()) {
      inline_call(statement);
    } else {
      return false;
    }
    return true;
  }

  void translate_jump_table(const Statement& statement) {
    const Operand index = builder_.operand(statement.operands.at(0).at(0));
    const Operand chosen = builder_.temporary();
    std::uint64_t entry = 0;
    for (const auto& label : jump_tables_.at(statement.operands.at(1).at(0))) {
      builder_.emit(lanewise([](std::uint32_t a, std::uint32_t b) { return a == b; }),
                    {chosen, index, builder_.constant(entry++)});
      builder_.emit_branch(label).guard = chosen;
    }
    builder_.emit(trap);
  }

  // The form is "call (results), name, (arguments)", and either list may be missing.
  void inline_call(const Statement& statement) {
    const std::size_t name_at = contains(split(statement.text, ",").at(0), "(") ? 1 : 0;
    const std::string& name = statement.operands.at(name_at).at(0);
    const auto callee = std::find_if(source_.routines.begin(), source_.routines.end(),
                                     [&](const Routine& routine) { return routine.name == name; });
    if (callee == source_.routines.end()) refuse("a call to " + name);
    std::map<std::string, Operand> bindings;
    const auto pair_up = [&](const std::vector<Variable>& formals, std::size_t list) {
      for (std::size_t i = 0; i < formals.size(); ++i) {
        bindings[formals[i].name] = builder_.operand(statement.operands.at(list).at(i));
      }
    };
    pair_up(callee->results, 0);
    pair_up(callee->parameters, name_at + 1);
    builder_.open_scope();
    for (const auto& [formal, actual] : bindings) builder_.bind(formal, actual);
    translate_body(*callee);
    builder_.close_scope();
  }

  const Source& source_;
  Builder builder_;
  std::vector<const Routine*> calls_;
  std::map<std::string, std::vector<std::string>> jump_tables_;
};

}  // namespace

Kernel translate(const Source& source, const Routine& entry, const Addresses& variables) {
  try {
    return Translator(source).translate_entry(entry, variables);
  } catch (const std::logic_error& error) {
    refuse("syntax in " + entry.name + " that the decoder cannot follow: " + error.what());
  }
}

}  // namespace sim::ptx
