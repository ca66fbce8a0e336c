"""Describe the command line and the API as data. This runs under the earlier releases too."""

import inspect
import typing


def describe_commands(command, name="series"):
    """By command: each option with the values that it takes, and how many arguments it needs and takes."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = {
        flag: "flag"
        if each.is_flag
        else list(getattr(each.type, "choices", ())) or ("many" if each.multiple else "one")
        for each in command.params
        if each not in arguments
        for flag in each.opts
    }
    most = 99 if any(each.nargs < 0 for each in arguments) else len(arguments)
    needed = [each.opts[0] for each in command.params if each.required and each not in arguments]
    found = {name: {"options": options, "needed": needed, "arguments": [sum(x.required for x in arguments), most]}}
    for inner in command.list_commands(None) if hasattr(command, "list_commands") else ():
        found |= describe_commands(command.get_command(None, inner), f"{name} {inner}")
    return found


def describe_api(api):
    """The parameters of each public name, and the fields of each function's results."""
    found = {}
    for name in api.__all__:
        item = getattr(api, name)
        if inspect.isclass(item) or inspect.isfunction(item):
            found[name] = {"parameters": [_parameter(each) for each in inspect.signature(item).parameters.values()]}
        if inspect.isfunction(item):
            found[name]["results"] = {
                x.__name__: " ".join(dict.fromkeys([*getattr(x, "_fields", ()), *x.__annotations__]))
                for x in result_types(item)
                if not issubclass(x, Exception)
            }
    return found


def _parameter(parameter):
    text = str(parameter.replace(annotation=parameter.empty))
    return f"*{text}" if parameter.kind == parameter.KEYWORD_ONLY else text


def result_types(function):
    """The package's classes that the function's result is made of."""
    waiting, found = [typing.get_type_hints(function)["return"]], []
    for kind in waiting:
        waiting += typing.get_args(kind)
        if inspect.isclass(kind) and kind.__module__.startswith("patchseries") and kind not in found:
            found.append(kind)
            waiting += [base for base in vars(kind).get("__orig_bases__", ()) if typing.get_origin(base) is list]
            waiting += typing.get_type_hints(kind, localns=_types_imported_for_checkers()).values()
    return found


def _types_imported_for_checkers():
    from patchseries import api

    return {name: getattr(api, name) for name in api.__all__}
