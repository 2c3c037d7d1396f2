"""Random documents and XPath filters, over so few names and values that many match."""

from random import Random

NAMESPACES = "ARRAY[['p', 'urn:one'], ['q', 'urn:two']]"

_ELEMENTS = ["a", "a", "b", "b", "c", "and", "text", "p:a"]
_ATTRIBUTES = ["k", "v", "q:k", "xml:lang"]
_TEXTS = ["x", "y", "xy", "é", " x  y ", "1", "2", "2.0", " 3 ", "-1", ".5", "10", "-0", "1x", ""]
_NUMBERS = ["0", "1", "2", "2.0", ".5", "-1", "3", "12", "1e1"]
_COMPARISONS = ["=", "=", "=", "!=", "<", "<=", ">", ">="]


def document(random: Random) -> str:
    def content(depth: int) -> str:
        if depth < 5 and random.random() < 0.6:
            return element(depth + 1)
        text = random.choice(_TEXTS)
        return random.choice([text] * 6 + [f"<![CDATA[{text}]]>", "<!--x-->", "<?x y?>", "&#120;"])

    def element(depth: int, declarations: str = "") -> str:
        name = random.choice(_ELEMENTS)
        if random.random() < 0.06:
            declarations += f" xmlns='{random.choice(['urn:one', 'urn:two', ''])}'"
        attributes = "".join(f" {attribute}='{random.choice(_TEXTS)}'" for attribute
                             in random.sample(_ATTRIBUTES, random.choice([0, 0, 1, 1, 2, 3])))
        count = random.choice([0, 1, 1, 2, 3, 4] if depth > 0 else [1, 2, 3, 5])
        inner = "".join(content(depth) for _ in range(count))
        return f"<{name}{declarations}{attributes}>{inner}</{name}>"

    # Whether adjacent sections are one text node depends on the server's version of libxml2.
    return element(0, " xmlns:p='urn:one' xmlns:q='urn:two'").replace("]]><![CDATA[", "")


class _Paths:
    def __init__(self, random: Random) -> None:
        self.random = random

    def step(self, is_last: bool, nesting: int) -> str:
        tests = _ELEMENTS + ["*", "*", "*", "p:*", "q:b", "child::a", "descendant::b"]
        if is_last:
            tests += ["@k", "@k", "@v", "@*", "@q:k", "@q:*", "@xml:lang", "text()", "text()"]
        count = self.random.choice([0, 0, 0, 1, 1, 2]) if nesting > 0 else 0
        return self.random.choice(tests) + "".join(
            f"[{self.condition(nesting - 1)}]" for _ in range(count))

    def steps(self, count: int, nesting: int) -> str:
        return "".join((self.random.choice(["/", "/", "//"]) if i > 0 else "")
                       + self.step(i == count - 1, nesting) for i in range(count))

    def relative(self, nesting: int) -> str:
        if self.random.random() < 0.2:
            return "."
        return self.random.choice(["", "", "", "./", ".//"]) + self.steps(
            self.random.choice([1, 1, 1, 2]), nesting)

    def condition(self, nesting: int) -> str:
        choice = self.random.choice
        text = f"'{choice(_TEXTS)}'"
        match self.random.randrange(12):
            case 0:
                return f"not({self.condition(nesting)})"
            case 1 | 2:
                both = f"{self.condition(nesting)} {choice(['and', 'or'])} {self.condition(0)}"
                return choice([both, f"({both})"])
            case 3:
                return f"{choice(['contains', 'starts-with'])}({self.relative(0)}, {text})"
            case 4:
                test = choice(["", f" = {text}", " = 'x y'", f" != {text}"])
                return f"normalize-space({choice(['', self.relative(0)])}){test}"
            case 5:
                return choice(["local-name() = 'a'", "local-name(.) != 'k'", "namespace-uri()",
                               "namespace-uri() = 'urn:one'", "starts-with(local-name(), 'a')"])
            case 6 | 7:
                return self.relative(nesting)
            case _:
                sides = [self.relative(nesting), choice([text, choice(_NUMBERS)])]
                return f" {choice(_COMPARISONS)} ".join(sides[::choice([1, 1, -1])])

    def absolute(self) -> str:
        return self.random.choice(["/", "/*/", "", "//", "//", "//"]) + self.steps(
            self.random.choice([1, 1, 2, 2, 3]), self.random.choice([1, 1, 2]))


def path(random: Random) -> str:
    return " | ".join(_Paths(random).absolute() for _ in range(random.choice([1] * 9 + [2])))
