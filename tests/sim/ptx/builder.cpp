#include "tests/sim/ptx/builder.hpp"

#include <algorithm>

#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

std::size_t align_up(std::size_t value, std::size_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

std::size_t append_variable(std::size_t& size, const Variable& variable) {
  const auto offset = align_up(size, variable.alignment);
  size = offset + variable.bytes;
  return offset;
}

}  // namespace

void Builder::close_scope() {
  const Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Jump& jump : closed.jumps) {
    if (const auto label = closed.labels.find(jump.label); label != closed.labels.end()) {
      kernel_.code[jump.instruction].target = label->second;
    } else if (scopes_.empty()) {
      refuse("a jump to the unknown label " + jump.label);
    } else {
      scopes_.back().jumps.push_back(jump);
    }
  }
}

void Builder::declare_register(const std::string& name) {
  if (name.ends_with('>')) {
    scopes_.back().register_prefixes.push_back(name.substr(0, name.find('<')));
  } else {
    bind(name, new_register());
  }
}

// The arguments of calls live in local memory.
void Builder::declare_variable(const Variable& variable) {
  if (variable.space == "local" || variable.space == "param") {
    bind(variable.name, constant(local_window + append_variable(kernel_.local_bytes, variable)));
  } else if (variable.space != "shared") {
    refuse("the declaration of " + variable.name + " inside a function");
  } else if (variable.bytes == 0) {
    bind(variable.name, dynamic_shared_);
  } else {
    bind(variable.name, constant(append_variable(kernel_.shared_bytes, variable)));
  }
}

void Builder::declare_kernel_parameter(const Variable& variable) {
  const auto offset = append_variable(kernel_.parameter_bytes, variable);
  kernel_.parameters.push_back({offset, variable.bytes});
  bind(variable.name, constant(parameter_window + offset));
}

void Builder::place_label(const std::string& name) {
  scopes_.back().labels[name] = kernel_.code.size();
}

void Builder::begin(const Statement& statement) {
  temporaries_used_ = 0;
  pattern_ = {.guard = statement.guard.empty() ? sink : operand(statement.guard),
              .guard_negated = statement.guard_negated,
              .type = statement.type(),
              .text = statement.text};
}

Operand Builder::operand(const std::string& text) {
  if (text == "_") return sink;
  if (const auto literal = parse_literal(text, pattern_.type)) return constant(*literal);
  if (text.starts_with('!')) {
    return compute(lanewise([](std::uint64_t a) { return ~a; }), {operand(text.substr(1))});
  }
  const auto prefix = text.substr(0, text.find_last_not_of("0123456789") + 1);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto named = scope->names.find(text); named != scope->names.end()) {
      return named->second;
    }
    const auto& prefixes = scope->register_prefixes;
    if (prefix != text && std::count(prefixes.begin(), prefixes.end(), prefix) != 0) {
      return scope->names[text] = new_register();
    }
  }
  refuse("the operand " + text);
}

std::vector<Operand> Builder::operands(const Statement& statement) {
  std::vector<Operand> flat;
  for (const auto& list : statement.operands) {
    for (const auto& member : list) flat.push_back(operand(member));
  }
  return flat;
}

Operand Builder::new_constant(std::uint64_t value) {
  kernel_.constants.emplace_back().fill(value);
  return ~static_cast<Operand>(kernel_.constants.size() - 1);
}

Operand Builder::constant(std::uint64_t value) {
  if (!constants_.contains(value)) constants_[value] = new_constant(value);
  return constants_[value];
}

Operand Builder::temporary() {
  if (temporaries_used_ == temporaries_.size()) temporaries_.push_back(new_register());
  return temporaries_[temporaries_used_++];
}

Operand Builder::carry() {
  if (carry_ == sink) carry_ = new_register();
  return carry_;
}

Instruction& Builder::emit(Handler handler, const std::vector<Operand>& operands) {
  if (operands.size() > pattern_.operands.size()) refuse(pattern_.text);
  Instruction& instruction = kernel_.code.emplace_back(pattern_);
  instruction.run = handler;
  std::copy(operands.begin(), operands.end(), instruction.operands.begin());
  return instruction;
}

Operand Builder::compute(Handler handler, std::vector<Operand> sources) {
  sources.insert(sources.begin(), temporary());
  return emit(handler, sources).operands[0];
}

Instruction& Builder::emit_branch(const std::string& label) {
  scopes_.back().jumps.push_back({kernel_.code.size(), label});
  Instruction& branch = emit(nullptr);
  branch.flow = Flow::branch;
  return branch;
}

Kernel Builder::finish() {
  kernel_.code.push_back({.flow = Flow::exit});
  kernel_.shared_bytes = align_up(kernel_.shared_bytes, 16);
  kernel_.local_bytes = align_up(kernel_.local_bytes, 16);
  kernel_.constants.begin()[~dynamic_shared_].fill(kernel_.shared_bytes);
  return std::move(kernel_);
}

}  // namespace sim::ptx
