"""Works out the type that Spark gives a numeric expression in a query, decimals with their precision and scale."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

from ....sql.types import FLOATING, INTEGER_BITS, UNKNOWN, SqlType, parse_type

DIALECT = "databricks"
MAX_PRECISION = 38
INT, BIGINT, DOUBLE = SqlType("int"), SqlType("bigint"), SqlType("double")

_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}
_KEEPS_TYPE = (exp.Paren, exp.Alias, exp.Neg, exp.Abs, exp.Min, exp.Max, exp.Window, exp.Filter, exp.Subquery)
_PICKS_A_ROW = (exp.Lag, exp.Lead, exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.AnyValue, exp.ArgMax)
_PICKS_AN_ARGUMENT = (exp.Coalesce, exp.Greatest, exp.Least)
_GIVE_A_DOUBLE = ("hypot", "expm1", "log1p")
"""sqlglot does not know these."""


class NumberTypes:
    """The types in one query. It qualifies the names in the tree that it is given."""

    def __init__(self, tree: exp.Expr, tables: Mapping[str, SqlType]) -> None:
        self._tables = {name.lower(): row for name, row in tables.items()}
        schema = MappingSchema(dialect=DIALECT)
        for name, row in tables.items():
            fields = _named_fields(tree, row)
            columns = {exp.to_identifier(field, True).sql(DIALECT): _for_sqlglot(kind) for field, kind in fields}
            schema.add_table(exp.table_(name, quoted=True), columns)
        qualify(tree, schema=schema, dialect=DIALECT, validate_qualify_columns=False, expand_alias_refs=False)
        annotate_types(tree, schema=schema, dialect=DIALECT)
        self._scopes = {id(scope.expression): scope for scope in traverse_scope(tree)}
        self._known: dict[int, SqlType] = {}

    def of(self, node: exp.Expr) -> SqlType:
        """Return an expression's type, or `UNKNOWN`."""
        if id(node) not in self._known:
            self._known[id(node)] = UNKNOWN  # A recursive query refers to itself.
            self._known[id(node)] = self._infer(node)
        return self._known[id(node)]

    def operands(self, node: exp.Binary) -> tuple[SqlType, SqlType]:
        """Return the types of two operands. Beside a decimal, an integer is a decimal too."""
        left, right = self.of(node.this), self.of(node.expression)
        if "decimal" in (left.name, right.name):
            return _as_decimal(left, node.this), _as_decimal(right, node.expression)
        return left, right

    def _infer(self, node: exp.Expr) -> SqlType:
        if isinstance(node, exp.Literal):
            return _literal(node)
        if isinstance(node, exp.Column | exp.Dot):
            return self._field(node)
        if isinstance(node, exp.Cast):
            declared = parse_type(node.to.sql(DIALECT))
            # sqlglot writes the literal 1.5BD as a cast to a bare decimal.
            is_suffix = declared.name == "decimal" and not node.to.expressions and node.this.is_number
            return _decimal_literal(node.this.name) if is_suffix else declared
        if isinstance(node, (*_KEEPS_TYPE, *_PICKS_A_ROW, exp.Nullif, exp.IgnoreNulls)):
            return self.of(node.this)
        if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod):
            return arithmetic(type(node), *self.operands(node))
        if alternatives := alternatives_of(node):
            return _widest(self.of(each) for each in alternatives if not isinstance(each, exp.Null))
        return self._function(node)

    def _function(self, node: exp.Expr) -> SqlType:
        if isinstance(node, exp.Count | exp.CountIf | exp.IntDiv | exp.ApproxDistinct):
            return BIGINT
        if isinstance(node, exp.Anonymous) and node.name.lower() in _GIVE_A_DOUBLE:
            return DOUBLE
        if isinstance(node, exp.Sum | exp.Avg | exp.Round | exp.Floor | exp.Ceil):
            argument = self.of(node.this)
            if argument.name == "decimal":
                return _of_decimal(node, argument)
            if isinstance(node, exp.Round) or argument == UNKNOWN:
                return argument
            is_whole = argument.name in INTEGER_BITS or isinstance(node, exp.Floor | exp.Ceil)
            return BIGINT if is_whole and not isinstance(node, exp.Avg) else DOUBLE
        return _from_sqlglot(node)

    def _field(self, node: exp.Column | exp.Dot) -> SqlType:
        if isinstance(node, exp.Dot):
            found = self.of(node.this).field(node.name)
            return found[1] if found else UNKNOWN
        ancestor: exp.Expr | None = node
        while ancestor := ancestor and ancestor.find_ancestor(exp.Select):
            scope = self._scopes.get(id(ancestor))
            source = scope.sources.get(node.table) if scope else None
            if isinstance(source, exp.Table) or (source and isinstance(source.expression, exp.Query)):
                return self._column_of(source, node.name)
            if scope and not node.table and isinstance(node.find_ancestor(exp.AggFunc, exp.Select), exp.AggFunc):
                # sqlglot leaves the names in HAVING unqualified. In an aggregate they are columns, and no aliases.
                types = (self._column_of(each, node.name) for _, each in scope.selected_sources.values())
                return next((each for each in types if each != UNKNOWN), UNKNOWN)
        return _from_sqlglot(node)

    def _column_of(self, source: exp.Table | Scope, name: str) -> SqlType:
        if isinstance(source, exp.Table):
            found = self._tables.get(source.name.lower(), UNKNOWN).field(name)
            return found[1] if found else UNKNOWN
        names = source.expression.named_selects if isinstance(source.expression, exp.Query) else []
        return self._output(source.expression, names.index(name)) if name in names else UNKNOWN

    def _output(self, query: exp.Expr, index: int) -> SqlType:
        query = query.unnest()
        if isinstance(query, exp.SetOperation):
            return _widest(self._output(side, index) for side in (query.this, query.expression))
        return self.of(query.expressions[index]) if index < len(query.expressions) else UNKNOWN


def _named_fields(tree: exp.Expr, row: SqlType) -> Sequence[tuple[str, SqlType]]:
    """Return the columns that a query may read, and at least one. Describing all would cost a wide table dearly."""
    has_star = any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
    if has_star or tree.find(exp.Join, exp.Pivot) or any(alias.columns for alias in tree.find_all(exp.TableAlias)):
        return row.fields
    return [*filter(None, (row.field(each.name) for each in tree.find_all(exp.Identifier))), *row.fields[:1]]


def arithmetic(operator: type[exp.Expr], left: SqlType, right: SqlType) -> SqlType:
    """Return the type of ``left OPERATOR right``, for the types that `NumberTypes.operands` gives."""
    names = {left.name, right.name}
    if names == {"decimal"}:
        return _fitted(*exact_size(operator, left, right))
    if names <= INTEGER_BITS.keys():
        return DOUBLE if operator is exp.Div else _widest((left, right))
    return DOUBLE if names & set(FLOATING) else UNKNOWN


def exact_size(operator: type[exp.Expr], left: SqlType, right: SqlType) -> tuple[int, int]:
    """Return the precision and scale of arithmetic on two decimals, before Spark fits them into 38 digits."""
    if operator is exp.Mul:
        return left.precision + right.precision + 1, left.scale + right.scale
    if operator is exp.Div:
        scale = max(6, left.scale + right.precision + 1)
        return left.precision - left.scale + right.scale + scale, scale
    scale = max(left.scale, right.scale)
    digits = (left.precision - left.scale, right.precision - right.scale)
    return (min(digits) if operator is exp.Mod else max(digits) + 1) + scale, scale


def _fitted(precision: int, scale: int) -> SqlType:
    """Give up decimal places for the integer part, as Spark does, but keep at least six."""
    if precision <= MAX_PRECISION:
        return SqlType("decimal", precision, scale)
    return SqlType("decimal", MAX_PRECISION, max(MAX_PRECISION - (precision - scale), min(scale, 6)))


def _bounded(precision: int, scale: int) -> SqlType:
    return SqlType("decimal", min(precision, MAX_PRECISION), min(scale, MAX_PRECISION))


def _of_decimal(call: exp.Expr, argument: SqlType) -> SqlType:
    if isinstance(call, exp.Sum):
        return _bounded(argument.precision + 10, argument.scale)
    if isinstance(call, exp.Avg):
        return _bounded(argument.precision + 4, argument.scale + 4)
    places = call.args.get("decimals")
    if places is not None and not (isinstance(places, exp.Literal) and places.is_int):
        return UNKNOWN
    if places is None and argument.scale == 0 and not isinstance(call, exp.Round):
        return argument
    scale = min(argument.scale, int(places.name) if places else 0)
    return _bounded(argument.precision - argument.scale + 1 + scale, scale)


def alternatives_of(node: exp.Expr) -> list[exp.Expr]:
    """Return the expressions of which a node gives one."""
    if isinstance(node, exp.Case):
        found = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
    elif isinstance(node, exp.If):
        found = [node.args["true"], node.args.get("false")]
    elif isinstance(node, _PICKS_AN_ARGUMENT):
        found = [node.this, *node.expressions]
    elif isinstance(node, exp.Select | exp.Distinct):
        found = node.expressions[:1]
    else:
        found = []
    return [each for each in found if each is not None]


def _widest(types: Iterable[SqlType]) -> SqlType:
    types = list(types)
    names = {each.name for each in types}
    if not names or not names <= {*INTEGER_BITS, *FLOATING, "decimal"}:
        return UNKNOWN
    if names & set(FLOATING):
        return DOUBLE
    if "decimal" not in names:
        return max(types, key=lambda each: INTEGER_BITS[each.name])
    decimals = [_as_decimal(each) for each in types]
    digits, scale = max(each.precision - each.scale for each in decimals), max(each.scale for each in decimals)
    return _bounded(digits + scale, min(scale, MAX_PRECISION - digits))


def _as_decimal(sqltype: SqlType, node: exp.Expr | None = None) -> SqlType:
    if sqltype.name not in _DIGITS:
        return sqltype
    if node is not None and (literal := node.unnest()).is_int:
        return SqlType("decimal", len(str(abs(int(literal.to_py())))), 0)
    return SqlType("decimal", _DIGITS[sqltype.name], 0)


def _literal(node: exp.Literal) -> SqlType:
    if node.is_string:
        return UNKNOWN
    if "e" in node.name.lower():
        return DOUBLE
    if node.name.isdecimal() and int(node.name) < 2**63:
        return INT if int(node.name) < 2**31 else BIGINT
    return _decimal_literal(node.name)


def _decimal_literal(text: str) -> SqlType:
    _, digits, exponent = Decimal(text).as_tuple()
    scale = max(-int(exponent), 0)
    return _bounded(max(len(digits), scale), scale)


def _for_sqlglot(sqltype: SqlType) -> exp.DataType:
    return exp.DataType.build(sqltype.ddl if sqltype.kind or sqltype.element else "unknown", dialect=DIALECT, udt=True)


def _from_sqlglot(node: exp.Expr) -> SqlType:
    """Return the type that sqlglot found, for a function such as ``length``. It knows no decimal's precision."""
    found = parse_type(node.type.sql(DIALECT)) if node.type else UNKNOWN
    return found if found.name in (*INTEGER_BITS, *FLOATING) else UNKNOWN
