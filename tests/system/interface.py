"""Lists the promised interface of the installed programs, a promise a line."""

import re

from support import BIN, RANKMOND, rankmon, rankmon_json, run

SECTIONS = "daemon", "collector", "client", "findings"
MANUAL = BIN.parent / "share/man"


def offered(message):
    """The choices at the end of a refusal."""
    return re.split(r", ?", re.search(r"(?:\w+, ?)+\w+(?!.*,)", message)[0])


def commands():
    names = re.findall(r"^  (\S+)", rankmon("--help").stdout, re.M)
    for program, *command in [["rankmond"], ["rankmon-collector"]] + [["rankmon", name] for name in names]:
        line = " ".join([program, *command])
        yield f"command {line}"
        for short, flag, value in re.findall(r"^  (?:(-.), |    )(--\S+)( [A-Z])?",
                                             run(BIN / program, *command, "--help").stdout, re.M):
            yield from (f"flag {line} {name}{' VALUE' * bool(value)}" for name in (short, flag) if name)


def keys(folder):
    for section in SECTIONS:
        (folder / "rankmon.conf").write_text(f"[{section}]\nnonsense = 1\n")
        refusal = run(RANKMOND, "--config", folder / "rankmon.conf", check=False).stderr
        yield from (f"key {section} {key}" for key in offered(refusal))


def fields(schema, path):
    """A type that ends in ? may be null or absent."""
    for name, member in schema.get("properties", {}).items():
        sure = name in schema["required"] and "null" not in member["type"]
        yield from described(member, f"{path}.{name}", sure)
    if "items" in schema:
        yield from described(schema["items"], f"{path}[]", "null" not in schema["items"]["type"])


def described(schema, path, sure):
    kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    yield f"{path} {kind}{'' if sure else '?'}"
    yield from fields(schema, path)


def routes(collector):
    for path, methods in collector.get("openapi.json")["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            for each in operation["parameters"]:
                yield f"parameter {route} {each['name']}{'' if each['required'] else ' optional'}"
            for media, content in operation["responses"]["200"]["content"].items():
                yield f"route {route} {media.split(';')[0]}"
                schema = content.get("schema") or content.get("x-item-schema", {})
                yield from fields(schema, f"field {route} ")


def names(collector):
    for track in rankmon_json("tracks", "--url", collector.url)["tracks"]:
        yield from (f"track {track['name']} {scope} {track['unit']}" for scope in track["scopes"])
    yield from (f"source {name}" for name in offered(run(RANKMOND, "--sources", "?", check=False).stderr))
    refusal = collector.ask("jobs", finding="?")[1]["error"]["message"]
    yield from (f"finding {name}" for name in offered(refusal))
    yield from (f"signature {name}" for name in re.findall(
        r"^\.It Cm ((?:LOCAL|GLOBAL):\S+)", (MANUAL / "man7/rankmon-check.7").read_text(), re.M))


def library():
    path = BIN.parent / "lib/librankmon.so"
    yield "library " + re.search(r"SONAME +(\S+)", run("objdump", "-p", path).stdout)[1]
    symbols = re.findall(r" T (\w+)", run("nm", "-D", path).stdout)
    header = (BIN.parent / "include/rankmon.h").read_text()
    for declaration, name in re.findall(r"^(\w.*?(\w+)\(.*\));$", header, re.M):
        if name in symbols:
            yield f"function {declaration}"


def promises(collector, folder):
    return {*commands(), *keys(folder), *routes(collector), *names(collector), *library()}
