// A cheaper way to record the commonest small operators, whose RecordFunction costs more than all that we do with it.
//
// PyTorch's libraries reach `at::_ops::X::call` through their offset tables, where shortcuts.c puts these wrappers. A
// wrapper records the operator and has the dispatcher told that no callback wants it. It does so only while ours is the
// one callback, so other profilers lose nothing. Every call that does not come this way reaches the callback.
#pragma once

#include "probes/torch/adapter.h"
#include "probes/torch/arguments.hpp"

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <atomic>
#include <utility>

// In probes/static_tls.c, since by now the loader may have no room for it. `thread_local` would cost a check on each
// use.
extern "C" __thread bool ss_skips_callbacks __attribute__((tls_model("initial-exec")));

namespace stepscope
{

inline const ss_adapter_sink *sink;
// Without arguments, and with them. Null turns the shortcuts off.
inline std::array<std::atomic<at::RecordFunctionCallback::StartCallback>, 2> own_callback;

// The dispatcher asks this before it runs anything else.
inline std::optional<at::StepCallbacks> callbacks_unless_skipped(at::RecordScope scope)
{
    if (std::exchange(ss_skips_callbacks, false))
        return std::nullopt;
    return at::getStepCallbacksUnlessEmpty(scope);
}

template <class Value> c10::DispatchKeySet keys_of(const Value &value)
{
    if constexpr (std::is_same_v<Value, at::Tensor>)
        return value.key_set();
    else if constexpr (std::is_same_v<Value, std::optional<at::Tensor>>)
        return value ? value->key_set() : c10::DispatchKeySet();
    else
        return {};
}

// As the dispatcher has it: only an operator that autograd will see is numbered.
inline int64_t sequence_number(c10::DispatchKeySet keys)
{
    const auto bits = [](c10::DispatchKeySet set) { return set.raw_repr(); }; // not a const method in PyTorch 2.6
    const uint64_t autograd = bits(keys) & bits(c10::autograd_dispatch_keyset) & ~c10::full_backend_mask;
    const bool numbered = autograd != 0 && (autograd & ~bits(c10::impl::tls_local_dispatch_key_set().excluded_)) != 0 &&
                          c10::GradMode::is_enabled();
    return numbered ? static_cast<int64_t>(at::sequence_number::peek()) : -1;
}

// A callback that samples is drawn anew at each asking. Every operator must then reach the dispatcher's own draw, or
// those that we draw first would be lost to it.
C10_NOINLINE inline bool stand_aside(const std::optional<at::StepCallbacks> &wanted)
{
    const auto again = wanted ? at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION) : std::nullopt;
    if (again && again->callbacks_.size() != wanted->callbacks_.size())
        own_callback[0] = own_callback[1] = nullptr;
    return false;
}

struct Operator {
    const char *name, *schema;
    uint64_t name_memo = 0;
    Access access;
};

// Records an operator until the end of its scope, unless that is left to the callback.
class Recorded
{
  public:
    template <bool with_arguments>
    C10_NOINLINE static bool begin(const void *key, Operator &what, c10::DispatchKeySet keys,
                                   const Arguments *arguments)
    {
        const std::optional<at::StepCallbacks> wanted = at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
        if (!wanted || wanted->callbacks_.size() != 1)
            return stand_aside(wanted);
        if (wanted->callbacks_[0].start_ != own_callback[with_arguments].load(std::memory_order_relaxed))
            return false;
        ss_operator_fact fact{.key = key,
                              .name = what.name,
                              .name_memo = &what.name_memo,
                              .sequence = sequence_number(keys),
                              .thread = wanted->thread_id_};
        if constexpr (with_arguments)
            arguments->attach_to(fact);
        sink->operator_begin(&fact);
        return ss_skips_callbacks = true;
    }

    template <class... Values>
    Recorded(std::false_type, Operator &what, const Values &...values)
        : began_(begin<false>(this, what, (keys_of(values) | ...), nullptr))
    {
    }

    // Not inlined, so that the room for the facts is given back before the operator runs.
    template <class... Values> C10_NOINLINE Recorded(std::true_type, Operator &what, const Values &...values)
    {
        Arguments arguments(what.access);
        (arguments.append(values), ...);
        began_ = begin<true>(this, what, (keys_of(values) | ...), &arguments);
    }

    Recorded(const Recorded &) = delete;
    Recorded &operator=(const Recorded &) = delete;

    ~Recorded()
    {
        ss_skips_callbacks = false;
        if (began_)
            sink->operator_end(this);
    }

  private:
    bool began_;
};

template <class Op, class Signature = typename Op::schema> struct Shortcut;

template <class Op, class Result, class... Parameters> struct Shortcut<Op, Result(Parameters...)> {
    static inline Operator what{Op::name, Op::schema_str};

    template <bool with_arguments> static Result call(Parameters... values)
    {
        const Recorded recorded(std::bool_constant<with_arguments>(), what, values...);
        return Op::call(std::forward<Parameters>(values)...);
    }

    static ss_shortcut describe(const char *name)
    {
        return {name,
                {reinterpret_cast<ss_adapter_function>(call<false>), reinterpret_cast<ss_adapter_function>(call<true>)},
                &what};
    }
};

inline void read_schemas(c10::ArrayRef<ss_shortcut> shortcuts)
{
    static bool done;
    for (size_t i = 0; !done && i < shortcuts.size(); i++) {
        Operator &what = *static_cast<Operator *>(shortcuts[i].context);
        what.access = read_schema(torch::jit::parseSchema(std::string("aten::") + what.schema));
    }
    done = true;
}

} // namespace stepscope
