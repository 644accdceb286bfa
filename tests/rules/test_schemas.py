import contextlib
import json
import random
import re
import subprocess
import sys
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, TypeAdapter, create_model

from meshcore.rules import schemas
from meshcore.rules.schemas import compiler, payload_fault, running, schema_fault, values

TOO_COSTLY = "data: is too costly to check against this schema (the budget is 24,000 steps)"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def fault(schema, payload):
    assert schema_fault(schema) is None
    return payload_fault(compact(schema), payload)


def steps(schema, payload):
    run = running.Run()
    with contextlib.suppress(running.OverBudget):
        run.check(schemas._compiled(compact(schema)), payload, None)
    return run.steps


def nested(depth, wrap, core):
    for _ in range(depth):
        core = wrap(core)
    return core


def full(item):
    return [item] * (8191 // (len(compact(item)) + 1))


def doubling(leaf, keyword="allOf"):
    """A schema that applies `leaf` 2**30 times."""
    levels = {f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(30)}
    return {"$ref": "#/$defs/d0", "$defs": {**levels, "d30": leaf}}


class Item(BaseModel):
    price: float = Field(ge=0, multiple_of=0.01)
    note: str | None = None


class Order(BaseModel):
    items: list[Item]
    parent: "Order | None" = None


class Link(BaseModel):
    next: "Link | None" = None


Tagged = create_model("V0", k=(Literal["0"], ...), n=(int, 0))
for number in range(1, 40):
    Tagged |= create_model(f"V{number}", k=(Literal[str(number)], ...), n=(int, 0))
EVENTS = TypeAdapter(list[Annotated[Tagged, Field(discriminator="k")]]).json_schema()
ORDER = Order.model_json_schema()
UUID = "^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$"

HONEST = {
    "models": (ORDER, {"items": full({"price": 19.99, "note": None})[1:]}),
    "recursion": (Link.model_json_schema(), nested(64, lambda link: {"next": link}, None)),
    "optional": (
        TypeAdapter(list[str | bool | Annotated[int, Field(ge=0, le=9)] | None]).json_schema(),
        full(0),
    ),
    "tagged union": (EVENTS, full({"k": "39"})),
    "set": (TypeAdapter(set[int]).json_schema(), list(range(1800))),
    "decimals": (TypeAdapter(list[Decimal]).json_schema(), full("19.99")),
    "big enum": ({"items": {"enum": list(range(3000))}}, full(7)),
    "uuids": ({"items": {"pattern": UUID}}, full("01234567-0123-0123-0123-0123456789ab")),
    "letters": ({"pattern": r"^\p{L}[\p{L} ]*$"}, "é" * 4000),
    "short lines": ({"items": {"pattern": "^.{1,255}$"}}, full("x" * 200)),
    "huge number": ({"multipleOf": 0.5, "minimum": 0.5}, 10**8000),
}
NOISE = "".join(random.Random(1).choices("ab", k=8000))
FIELDS = {str(n): 0 for n in range(900)}
COSTLY = {
    "allOf": (doubling({}), 0),
    "anyOf": (doubling(False, "anyOf"), 0),
    "oneOf": (doubling(False, "oneOf"), 0),
    "nested $schema": (doubling({"$schema": DRAFT_7, "pattern": "^(a+)+$"}), "aaa"),
    "wide pattern": ({"pattern": "a[ab]{900}c"}, NOISE),
    "many matches": (doubling({"not": {"pattern": "a[ab]{30}c"}}), NOISE),
    "pattern fields": (doubling({"patternProperties": {"x": False}}), FIELDS),
    "unknown fields": (doubling({"properties": {}}), FIELDS),
    "required": (doubling({"required": list(FIELDS)}), FIELDS),
    "dependencies": (doubling({"dependentRequired": {name: [] for name in FIELDS}}), {}),
    "unevaluated": (doubling({"unevaluatedProperties": True}) | {"unevaluatedProperties": False}, FIELDS),
    "contains": (doubling({"contains": True}), full(0)),
    "unique objects": (doubling({"uniqueItems": True}), [{"a": n} for n in range(800)]),
    "colliding hashes": (doubling({"uniqueItems": True}), [n * (2**61 - 1) for n in range(350)]),
    "big const": (doubling({"const": [0] * 3000}), [0] * 3000),
    "long division": (doubling({"multipleOf": 10**4000}), 10**8000),
    "tiny divisor": (doubling({"multipleOf": 5e-324}), 1e308),
    "long chain": ({"$ref": "#/x/0", "x": [{"$ref": f"#/x/{n + 1}"} for n in range(900)] + [{}]}, 0),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_schemas_take_full_size_payloads(name):
    assert fault(*HONEST[name]) is None


@pytest.mark.parametrize("name", COSTLY)
def test_costly_checks_stop_at_the_budget(name):
    assert fault(*COSTLY[name]) == TOO_COSTLY
    if name != "wide pattern":  # priced, and refused, before it runs
        assert steps(*COSTLY[name]) < 1.25 * running.MAX_STEPS


def test_a_small_payload_takes_few_steps_and_always_as_many():
    first, second = (steps(ORDER, {"items": [{"price": 1}]}) for _ in range(2))
    assert 0 < first == second < 20


def test_running_out_of_budget_under_not_is_no_pass():
    schema = doubling({})
    assert fault({"not": {"$ref": schema.pop("$ref")}, **schema}, 0) == TOO_COSTLY


EVIL, BAIT = "^(a+)+$", "a" * 5000 + "!"


@pytest.mark.parametrize(
    "schema",
    [
        {"propertyNames": {"pattern": EVIL}},
        {"additionalProperties": {"pattern": EVIL, "$schema": DRAFT_7}},
        {"patternProperties": {EVIL: True}, "additionalProperties": False},
        {"allOf": [{"patternProperties": {EVIL: True}}], "unevaluatedProperties": False},
    ],
)
def test_backtracking_patterns_get_a_true_and_short_answer(schema):
    said = fault(schema, {BAIT: BAIT})
    assert said.startswith('data["aaaa')
    assert len(said) < 140
    assert fault(schema, {"aaa": "aaa"}) is None


@pytest.mark.parametrize(
    ("schema", "payload", "expected"),
    [
        (ORDER, {"items": [{"price": 1}] * 2 + [{"price": "1"}]}, "data.items[2].price: must be a number"),
        (ORDER, {"items": [], "parent": {"items": [{}]}}, "data.parent.items[0].price: is required"),
        (ORDER, {"items": [], "parent": 1}, "data.parent: must be an object or null"),
        (ORDER, {"items": [{"price": 0.001}]}, "data.items[0].price: must be a multiple of 0.01"),
        (EVENTS, [{"k": "7", "n": "x"}], "data[0].n: must be an integer"),
        (EVENTS, [{"k": "x"}], 'data[0].k: must be one of: "0", "1", "2", "3", "4", "5", ...'),
        ({"additionalProperties": False}, {"\x1b[2J": 1}, 'data["\\u001b[2J"]: is not allowed'),
        ({"uniqueItems": True}, [1, True, 1.0], "data[2]: repeats an earlier item"),
        ({"maximum": 1.5}, 10**400, "data: must be at most 1.5"),
        ({"$schema": DRAFT_7, "items": [{}], "additionalItems": False}, [1, 2], "data[1]: is not allowed"),
        ({"$schema": DRAFT_7, "dependencies": {"a": ["b"]}}, {"a": 1}, "data.b: is required"),
        ({"$schema": DRAFT_7, "$ref": "#/definitions/a", "type": "null", "definitions": {"a": {}}}, 1, None),
        ({"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": False}}, 1, "data: is not allowed"),
        ({"const": {"$ref": "elsewhere"}}, {"$ref": "elsewhere"}, None),
    ],
)
def test_faults_name_the_field(schema, payload, expected):
    assert fault(schema, payload) == expected


@pytest.mark.parametrize(
    "pattern", [r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$", r"^(?=.*1)(?!\.|-)(a|.)+$", r"\u00e9"]
)
def test_leading_lookaheads_and_unicode_escapes_keep_their_meaning(pattern):
    for text in ["", "+", ".", "1.5", "-1", ".1", "a1", "a", "é"]:
        assert (fault({"pattern": pattern}, text) is None) == bool(re.search(pattern, text)), text


REFUSED = [
    (3, "schema: must be a schema"),
    ({"properties": {"a": {"type": "text"}}}, "schema.properties.a.type: is not valid"),
    ({"$defs": {"unused": {"minimum": "1"}}}, "schema.$defs.unused.minimum: is not valid"),
    ({"$ref": "#/x", "x": {"required": 1}}, "schema.x.required: is not valid"),
    ({"multipleOf": 0}, "schema.multipleOf: is not valid"),
    ({"anyOf": [{"$ref": "other.json"}]}, 'schema.anyOf[0].$ref: "other.json" must be a local pointer'),
    ({"$ref": "#/$defs/gone"}, 'schema.$ref: "#/$defs/gone" points to nothing'),
    ({"$ref": "#"}, "schema: refers back to itself"),
    ({"anyOf": [{"not": {"$ref": "#"}}]}, "schema: refers back to itself"),
    ({"$dynamicRef": "#a"}, "schema.$dynamicRef: is not supported"),
    ({"items": {"$id": "inner", "items": {"$ref": "#"}}}, "schema.items.items.$ref: is not supported under"),
    ({"$schema": "urn:mine"}, "schema.$schema: must name"),
    ({"pattern": r"(a)\1"}, "schema.pattern: is not a pattern that RE2 can compile"),
    ({"pattern": "^(?!a)b|c"}, "schema.pattern: is not a pattern that RE2 can compile"),
    ({"patternProperties": {"(": {}}}, 'schema.patternProperties["("]: is not a pattern'),
    ({"pattern": "^(?=" + "[^a]" * 200 + "("}, "schema.pattern: is not a pattern that RE2 can compile"),
    (
        {"dependencies": {"a": []}, "$ref": "#/dependencies/a"},
        'schema.$ref: "#/dependencies/a" points to some',
    ),
    ({"pattern": "a" * 1001}, "schema.pattern: is a pattern of more than 1,000"),
    ({"pattern": "a{999}" * 20}, "schema.pattern: takes the patterns past"),
    ({"title": "x" * 40_000}, "schema: is larger than 32,768 bytes"),
    ({"enum": [0] * 5000}, "schema: holds more than 4,000 values"),
    ({"allOf": [{}] * 1000}, "schema: has more than 1,000 subschemas"),
    (nested(5000, lambda inner: {"not": inner}, {}), "schema: is nested more than 64 deep"),
    ({"const": float("nan")}, "schema: must hold only JSON"),
    ({"const": "\ud800"}, "schema: must hold only JSON"),
    ({"const": {1}}, "schema: must hold only JSON"),
]


@pytest.mark.parametrize("case", REFUSED, ids=[start for _, start in REFUSED])
def test_bad_schemas_are_refused_with_place_and_cause(case):
    schema, start = case
    assert schema_fault(schema).startswith(start)


def random_value(rng, depth=2):
    shape = rng.randrange(4) if depth else 0
    if shape == 1:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if shape == 2:
        return {name: random_value(rng, depth - 1) for name in rng.sample("abc", rng.randrange(4))}
    return rng.choice([None, True, False, 0, 1, 1.0, 2, 2.5, "", "a", "b", "ab"])


def random_schema(rng, depth=3):
    if not depth or rng.random() < 0.15:
        return rng.choice([True, False, {}, {"type": "integer"}, {"const": "a"}, {"$ref": "#/$defs/d"}])

    def sub():
        return random_schema(rng, depth - 1)

    def tagged():
        return [{"properties": {"a": {"const": rng.choice("ab")}, "b": sub()}} for _ in range(2)]

    makers = {
        "type": lambda: rng.sample(list(values.TYPES), rng.randint(1, 4)),
        "enum": lambda: [random_value(rng, 1) for _ in range(4)],
        "const": lambda: random_value(rng, 1),
        "multipleOf": lambda: rng.choice([2, 0.5]),
        "pattern": lambda: rng.choice(["^a", "b$"]),
        "required": lambda: rng.sample("abc", 1),
        "dependentRequired": lambda: {"a": ["b"]},
        "uniqueItems": lambda: rng.random() < 0.8,
        **dict.fromkeys([*values.BOUNDS, "minContains", "maxContains"], lambda: rng.randrange(3)),
        **dict.fromkeys(
            ["properties", "patternProperties", "dependentSchemas"], lambda: {rng.choice("ab"): sub()}
        ),
        **dict.fromkeys(["allOf", "prefixItems"], lambda: [sub(), sub()]),
        **dict.fromkeys(["anyOf", "oneOf"], lambda: [sub(), sub()] if rng.random() < 0.7 else tagged()),
        **dict.fromkeys(["not", "if", "then", "else", "items", "contains", "propertyNames"], sub),
        **dict.fromkeys(["additionalProperties", "unevaluatedProperties", "unevaluatedItems"], sub),
    }
    return {keyword: makers[keyword]() for keyword in rng.sample(list(makers), rng.randint(1, 6))}


def test_verdicts_agree_with_jsonschema():
    rng, verdicts = random.Random(0), []
    for _ in range(1500):
        schema = {"allOf": [random_schema(rng)], "$defs": {"d": {"properties": {"c": {"type": "string"}}}}}
        schema |= rng.choice([{}, {"unevaluatedProperties": False, "unevaluatedItems": False}])
        assert schema_fault(schema) is None
        text, reference = compact(schema), Draft202012Validator(schema)
        for payload in [random_value(rng) for _ in range(10)]:
            verdicts.append(payload_fault(text, payload) is None)
            assert verdicts[-1] == reference.is_valid(payload), (schema, payload)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


def test_a_malformed_schema_is_refused_or_usable_but_never_raises():
    rng, refused = random.Random(0), 0
    keywords = [*compiler.RULE_OF, "$ref", "$id", "$schema", "$defs", "definitions", "then", "minContains"]
    for _ in range(4000):
        schema = {keyword: random_value(rng) for keyword in rng.sample(keywords, rng.randint(1, 2))}
        schema = rng.choice([schema, {"anyOf": [schema, schema]}])
        if schema_fault(schema):
            refused += 1
        else:
            assert (payload_fault(compact(schema), random_value(rng)) or "data").startswith("data")
    assert 1000 < refused < 3900


def test_importing_loads_neither_library():
    program = "import sys, meshcore.rules.schemas; print({'jsonschema', 're2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-I", "-c", program]).strip() == b"set()"
