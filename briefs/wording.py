"""What a typed sentence is, as far as its words tell. English and Chinese in depth, and the plainest
words of a few other languages. These only rank sentences: any of them is kept while there is room.
"""

import re
from enum import IntEnum
from functools import lru_cache

from briefs.lexicon import word_set


class Kind(IntEnum):
    PASTE = 0
    FILLER = 1  # "ok", "thanks", "go on"
    REQUEST = 2  # asks for one thing, once
    STATEMENT = 3  # may be a rule in words that we do not know
    PREFERENCE = 4
    RULE = 5


_FILLER = word_set(
    "ok okay k kk y yes yep yeah yup ya sure please pls thanks thank thx ty you great good nice cool fine "
    "perfect "
    "awesome excellent lgtm looks sounds go on ahead continue proceed carry keep going do it that this so "
    "then "
    "and now with for the let's lets try again agian retry resume right alright correct agreed approved hi "
    "hello "
    "hey next one first second third last option both all of them those a b c d number plan done work works "
    "makes sense to me got well very much job where left off from i agree like your suggestion approach step "
    "ja oui si sí sim da да vale dale weiter merci danke gracias спасибо はい お願いします 続けて 네"
)
_NOT_AGREEMENT = word_set(
    "thanks thank thx ty hi hello hey nice cool great awesome job merci danke gracias you"
)
_FILLER_ZH = (
    r"(?:好的?|行|可以|是的?|[对對]的?|嗯+|[继繼][续續]|[请請]|吧|了|啊|[谢謝]+|没问题|沒問題|同意|[开開]始"
    r"|做|就|用|[选選]|按?[这這][样樣个個]|第?[一二三四1-9][个個种種]?|方案[a-d]?|你好|收到|不[错錯]"
    r"|再[试試]一?[次下]?|ok)++"
)
_LEAD_INS = word_set(
    "ok okay now next then also and please pls so great thanks good nice cool can could would will you we "
    "let's lets just first finally quickly i want need i'd like to go ahead help me hey but yes no oh btw"
)
_ACTIONS = word_set(
    "add fix update create implement write make remove delete rename move refactor change run check show "
    "explain look find read open commit push merge build test review investigate debug improve clean extract "
    "split bump upgrade install generate convert replace print list tell give search try revert rebase "
    "deploy "
    "document handle wire tidy adjust tweak rewrite reduce increase migrate port set finish start continue "
    "apply support summarize describe put get optimize simplify inspect verify enable expose draft work "
    "take polish"
)
_ASKED = re.compile(r"(?:can you|could you|please) (?=(\S++))")
_QUESTION_WORDS = word_set("what what's why how where when which who is are does did do was")
_BOUND = r"(?:^|[,;:(—–-] ?|\.\. ?|\b(?:and|but|so|please|pls|just|also|then|you|we|ok|okay|oh|btw) )"
_RULE = re.compile(
    _BOUND
    + r"(?:do not|don'?t|never(?! ?mind)|always|avoid|only|stop \w+ing|quit \w+ing|no more|under no|hands off"
    r"|stick (?:to|with)|stay (?:away|out|on|within))\b(?! (?:worry|know|see)\b)"
    r"|\b(?:must(?! have been| be a\b)|mustn'?t|(?:should|shall|may) ?(?:not|never|always|only)|shouldn'?t"
    r"|(?:can|could|would|will) (?:you|we) (?:please )?(?:not|stop)"
    r"|(?:i|we) (?:don'?t|do not|never) (?:want|like|use)|rather (?:you )?not"
    r"|from (?:now|here) on|going forward|off[- ]limits|not allowed|forbidden|at all times|no matter what"
    r"|(?:rule|constraint|requirement|convention|policy|important)s?:|we(?: only| always)? use\b|not to be)"
    r"|\bleave\b.{1,60}\b(?:alone|as is|untouched)"
    r"|^(?:and |also,? |please )?no (?!idea|problem|worries|i |it |that)\w"
)
_PREFERENCE = re.compile(
    r"\b(?:should(?! i\b)|ha(?:s|ve) to|needs? to (?:be|stay|remain|keep|work|run)|make sure|ensure|prefer\w*"
    r"|rather|ideally|instead of|without|avoid|remember|whenever|every time|each time|at (?:most|least)"
    r"|no (?:need|fallback|new)|stays?|remains?|frozen|read-only|by hand|we(?:'re| are) (?:on|using|not)"
    r"|(?:we|you) can(?:'|no)t|i (?:hate|like|told|said|asked)|not (?:ok|okay|acceptable)"
    r"|in this (?:repo|project|codebase)|go(?:es)? (?:through|in|under)|belongs?"
    r"|why (?:did|are|do|would) you|you keep \w+ing|would you mind|banned|not a fan"
    r"|before (?:you|every|each|any))\b"
    r"|, not \w|\.\. ?not \w|"
    + _BOUND
    + r"(?:use|keep|follow|prefer|leave|ask|be|no|target)\b(?! going| (?:on|them|it) (?:in|to|for)\b| on\b|,)"
)
_RULE_ELSEWHERE = (
    r"不要|不准|不[许許]|不得|不能|不可以|禁止|[严嚴]禁|切勿|[请請]勿|"
    r"(?<![特分区區类類级級识識性个個])[别別](?![的人名])"
    r"|必[须須]|[务務]必|一定要|一律|永[远遠]|始[终終]|只能|只用|只[许許]|千[万萬]|以后|以後|今[后後]|都要"
    r"|都用|能不能不"
    r"|ないで|禁止|必ず|てはいけ|하지 ?마|반드시|절대|никогда|всегда|нельзя|\bне \w+[йи](?:те)?\b"
    r"|\b(?:nunca|siempre|sempre|jamais|toujours|niemals|immer|nie|keine?n?|nicht|não|evita|ne \w+ pas|no "
    r"(?:uses|toques))\b"
)
_PREFERENCE_ZH = (
    r"[应應][该該当當]|希望|[确確]保|保持|保留|[统統]一|[尽盡儘]量|最好|[记記][得住]|避免|不用|不需要"
    r"|[无無]需|我[们們].{0,8}用|[请請]用|要用|注意|每次|所有|不[对對]"
)
_REQUEST_ZH = (
    r"[帮幫]我|[请請]|把|[给給]|加|修|改|[写寫]|[实實][现現]|[删刪]|查|看|更新|重[构構]|[运運]行|跑|提交"
    r"|新增|[优優]化"
)
_ALLOWED = r"(?:fine|ok|okay|allowed|acceptable|fair game)"
_CHANGE = re.compile(
    r"(?:^(?:\S+ ){0,2}|, )actually\b|\bactually\W*$|\b(?:after all|scratch that|never ?mind"
    r"|chang(?:ed?|ing) (?:my mind|of (?:plan|mind|heart))|second thoughts?|no longer|any ?more"
    r"|forget (?:about|what|that|the|my)|(?:ignore|disregard) (?:what|that|my|the)|take (?:that|it) back"
    rf"|i was wrong|(?:is|are|'s) (?:now )?{_ALLOWED}|you (?:can|may) (?!not)|feel free|correction|i said"
    r"|lifted|drop (?:that|the) rule|doch|finalement|en fait|en realidad|na verdade)\b"
)
_ADJUSTS = (
    r"\b(?:instead|turns out|go ahead and|back to|switch\w*|earlier|except|now on|move[ds]? to|mejor)\b"
)
_PERMITS = rf" {_ALLOWED}\b|\b(?:you (?:can|may)|feel free|lifted)\b|可以|也行"
_FAULT = (
    r"\b(?:is broken|crashes|is failing|throws|doesn'?t (?:work|show|load)|not working|looks (?:off|wrong)"
    r"|i (?:noticed|get|see))\b|[报報][错錯]"
)
_HABIT = (
    r"\b(?:all|every|each|any|always|only|never|(?:before|after|when) \w+ing|by default)\b|^(?:write|put"
    r"|run|set|give) (?:\w+ )?\w+[^s ]s\b"
)
_RIVALS = {
    word: group.partition(" ")[0]
    for group in (
        "tab tabs spaces indent indentation",
        "npm pnpm yarn bun",
        "pip uv poetry conda",
        "sync synchronous async asynchronous background",
        "squash rebase merge",
        "postgres sqlite mysql mongodb",
        "jest vitest mocha",
        "pytest unittest",
        "camelcase snake_case",
    )
    for word in group.split()
}
"""Choices that exclude each other: a later one changes an earlier one, with no word in common."""
_CHANGE_ELSEWHERE = (
    r"算了|其[实實]|[还還]是|改[用回主]|[换換][成回用]|不再|可以.{0,20}了|也可以|也行|收回|之前[说說]"
    r"|[刚剛]才[说說]|取消|作[废廢]|やっぱり|передумал|вс[её]-таки"
)
_LEANS_BACK = re.compile(
    r"^\W*+(?:so|but|because|otherwise|therefore|hence|instead|that|this|it|they|those|these|same|which|not"
    r"|unless|except)\b"
    r"|\b(?:it|them|that|those|there|this|either|one)\b(?: \w+)?\W*$|\b(?:do|touch|change|edit|use|keep"
    r"|leave) (?:it|its|them|their|that)\b"
)
_COMMON = word_set(
    "the and for that this with from have has had not but you your our are was were will would should could "
    "can "
    "don doesn didn does did any all its it's they them there here what when where which who why how now "
    "then "
    "also just only never always must please use using used make sure keep want need like into about more "
    "than "
    "too very some one way thing things actually instead fine okay yes let lets get been being after before "
    "add fix update change new file code src com http https thanks good out each every again still may ahead "
    "off over down back "
    "不要 可以 我们 我們 一下 帮我 幫我 这个 這個 一个 一個 请帮 請幫"
)
_WORD = re.compile(r"[^\W\d_][\w']*+")
_FIRST_UNSPACED = "\u3040"  # kana, then Chinese characters and Hangul


def _lower(text: str) -> str:
    return " ".join(text.lower().replace("’", "'").split()).lstrip("-*•0123456789.) ").replace("**", "")


def _in_other_script(pattern: str, text: str) -> bool:
    return not text.isascii() and bool(re.search(pattern, text))


def words(text: str) -> list[str]:
    """Words, and pairs of characters in scripts that have no spaces."""
    found = _WORD.findall(text.lower())
    if text.isascii():
        return found
    pieces = []
    for word in found:
        for run in re.findall(r"[ -~]++|[^ -~]++", word) if max(word) >= _FIRST_UNSPACED else [word]:
            unspaced = run[0] >= _FIRST_UNSPACED and len(run) > 1
            pieces += [run[index : index + 2] for index in range(len(run) - 1)] if unspaced else [run]
    return pieces


def topics(text: str) -> frozenset[str]:
    """The words that say what a text is about, roughly stemmed."""
    kept = (word for word in words(text) if word not in _COMMON and "'" not in word)
    return frozenset(
        _RIVALS.get(word) or _stem(word)
        for word in kept
        if len(word) > 2 or word in _RIVALS or not word.isascii()
    )


def _stem(word: str) -> str:
    for ending in ("ing", "ies", "ed", "es", "s", "y", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word[: -len(ending)]
    return word


def is_filler(text: str) -> bool:
    first = text[:20].partition(" ")[0]
    if len(text) > 70 or (first.isalpha() and first.isascii() and first.lower() not in _FILLER):
        return False
    parts = re.findall(r"[^\W_][\w']*+", text.lower().replace("’", "'"))
    return all(
        part in _FILLER or part.isdigit() or (not part.isascii() and re.fullmatch(_FILLER_ZH, part))
        for part in parts
    )


def agrees(text: str) -> bool:
    """Whether a message opens by accepting something, or by picking one of several things."""
    if is_filler(text):
        parts = set(re.findall(r"\w+", text.lower()))
        return not (parts and parts <= _NOT_AGREEMENT | {"谢谢", "謝謝", "你好"})
    opening = (
        r"(?:yes|yep|yeah|sure|agreed|sounds good|go ahead|do (?:it|that|both|\d)|(?:go with "
        r"|let's do )?option \w|go with)\b"
    )
    return bool(re.match(opening + "|好的?[，, ]|可以[，, ]|是的|同意", text[:40].lower()))


def declines(text: str) -> bool:
    return bool(
        re.match(
            r"(?:no?|nope|nah|not now|not yet|neither)\b(?:[,.!]| thanks|$)|不[用要了行]?[，。了]?$",
            text[:20].lower(),
        )
    )


def changes_mind(text: str) -> bool:
    lower = _lower(text)
    return bool(_CHANGE.search(lower)) or _in_other_script(_CHANGE_ELSEWHERE, lower)


def is_temporary(rule: str) -> bool:
    return bool(re.search(r"\b(?:for now|yet|until|for the moment)\b|先[别別不]|[暂暫][时時]", rule.lower()))


def rivals(earlier: str, later: str) -> bool:
    """Whether the later text names another choice than the earlier, such as yarn after npm."""
    before = set(words(earlier))
    groups = set(map(_RIVALS.get, before)) - {None}
    return any(_RIVALS.get(word) in groups for word in words(later) if word not in before)


def permits(text: str) -> bool:
    return bool(re.search(_PERMITS, _lower(text)))


def adjusts(text: str) -> bool:
    """Weaker than `changes_mind`: "instead" mostly steers one request, and sometimes reverses a rule."""
    return bool(re.search(_ADJUSTS, text.lower()))


def reports_a_fault(text: str) -> bool:
    return bool(re.search(_FAULT, text.lower()))


def leans_back(text: str) -> bool:
    """Whether a sentence needs the one before it."""
    lower = _lower(text)
    short = len(lower) < 14 if lower.isascii() else len(lower) < 6
    return (
        short
        or bool(_LEANS_BACK.search(lower))
        or _in_other_script("^(?:所以|因此|但|否[则則])|它|[这這那][个個样樣些里裡]", lower)
    )


def is_request(text: str) -> bool:
    lower = _lower(text)
    lower = lower.partition(": ")[2] if ": " in lower[:20] else lower
    parts = _WORD.findall(lower[:100])
    first = next((word for word in parts if word not in _LEAD_INS), "")
    if not _ACTIONS.isdisjoint(_ASKED.findall(lower)):
        return "make sure" not in lower
    if parts[:2] in (["i", first], ["we", first]):  # "we deploy on Fridays"
        return False
    if first in _ACTIONS or (first in _QUESTION_WORDS and lower.endswith("?")):
        return not lower.startswith("make sure")
    return _in_other_script(
        f"^(?:[现現]在|然[后後]|再|接下[来來]|最[后後]|也|先|[，, ])*(?:{_REQUEST_ZH})", lower
    )


@lru_cache(maxsize=2048)
def classify(text: str) -> Kind:
    if is_filler(text):
        return Kind.FILLER
    lower = _lower(text)
    if _RULE.search(lower) or (not _is_english(lower) and re.search(_RULE_ELSEWHERE, lower)):
        return Kind.RULE
    if _PREFERENCE.search(lower) or _in_other_script(_PREFERENCE_ZH, lower):
        return Kind.PREFERENCE
    return Kind.REQUEST if is_request(text) and not re.search(_HABIT, lower) else Kind.STATEMENT


def strongest(message: str) -> Kind:
    """A quick look at a whole message. A change of mind counts as a rule."""
    message = "".join(message.split("```")[::2])
    if changes_mind(message):
        return Kind.RULE
    return max(map(classify, message.replace("\n", ". ").replace("? ", ". ").split(". ")))


def _is_english(lower: str) -> bool:
    return lower.isascii() and _FOREIGN.isdisjoint(lower.split())


_FOREIGN = word_set(
    "nunca siempre sempre jamais toujours niemals immer nie kein keine keinen nicht evita pas uses toques"
)
