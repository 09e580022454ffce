"""What a typed sentence is, as far as its words tell. English and Chinese in depth, and the plainest words
of a few other languages. Only `RULE` is ever asserted; the other kinds decide what survives a tight budget.
"""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

from briefs.lexicon import word_set


class Kind(IntEnum):
    PASTE = 0
    FILLER = 1  # "ok", "thanks", "go on"
    REQUEST = 2  # asks for one thing, once
    STATEMENT = 3  # may be a rule in words that we do not know
    PREFERENCE = 4  # has words that rules often have
    RULE = 5  # is plainly a standing rule


@lru_cache(maxsize=256)
def _lower(text: str) -> str:
    return " ".join(text.lower().replace("’", "'").split()).lstrip("-*•0123456789.) ").replace("**", "")


def _cue(latin: str, other_scripts: str = "") -> Callable[[str], bool]:
    """A test of a sentence. Patterns are slow to compile, so each waits until a text needs it."""
    return lambda text: bool(
        re.search(latin, _lower(text))
        or (other_scripts and not text.isascii() and re.search(other_scripts, _lower(text)))
    )


_CLAUSE = r"(?:^|[,;:(—–] ?| - |\.\. ?)(?:(?:and|but|so|please|pls|just|also|then|ok|okay|oh|btw),? )*+"
_ALLOWED = r"(?:fine|ok|okay|allowed|acceptable|fair game)"
_states_rule = _cue(
    # An imperative: "they run but don't pass" forbids nothing.
    rf"(?:{_CLAUSE}|\b(?:please|so) |^(?!(?:i|it|they|the|this|that|these|there|we|my)\b).*\b(?:and|but) )"
    r"(?:(?:do not|don'?t)\b(?! (?:worry|know|see|think|understand|remember|recall|get|have|seem|care|mind"
    r"|you|we|i|they)\b)|(?:never|always)\b(?! mind| \w+(?:ed|[^s]s)\b)|avoid\b|(?:stop|quit) \w+ing|prefer\b"
    r"|only (?:use|touch|change|edit|modify|support|ever)|under no|hands off|stick (?:to|with)"
    r"|stay (?:away|out|on|within)|keep (?!going|on\b|it(?: up|\W*+$|,)|\w+ing\b))"
    r"|^(?:(?:and|also|please),? )*(?:use (?!(?:the|an?|this|that|these|it|your|my)\b)"
    r"|no (?:new|more|extra|other) (?!error|change|issue)|(?:nunca|siempre|sempre|niemals|ne \w+ pas)\b)"
    r"|\b(?:must(?! have\b| be (?:an?|some\w*|missing|wrong)\b)|mustn'?t|should ?(?:not|never|always|only)"
    r"|shouldn'?t|(?:i|we) (?:don'?t|do not|never) want|(?:i|we)(?:'d| would)? (?:prefer|rather)|at all times"
    r"|we (?:only use|always|never|use|don'?t use)|from (?:now|here) on|going forward|off[- ]limits"
    r"|(?:rule|constraint|convention|policy)s?:)(?!\w)|\bleave\b.{1,60}\b(?:alone|as is|untouched)"
    r"|^(?:\w+ )?(?:every|all|any\w*|each) .{0,60}\b(?:should|needs?|ha(?:s|ve) to)\b",
    r"(?<!要)不要|不准(?![确確])|不[许許]|禁止|[严嚴]禁|切勿|[请請]勿|(?:^|[，,先请請也就])[别別](?![的人名])"
    r"|必[须須]|[务務]必|一定要|一律|永[远遠]|只[用许許]|千[万萬]|以[后後]都|今[后後]|都用|[统統]一使?用"
    r"|ないで(?![すし])|必ず|てはいけ|(?<![非正異])常に|하지 ?마|반드시|절대|항상|никогда не|нельзя|^всегда",
)
_asks = _cue(r"[?？吗嗎]$|^(?:should|(?:why|what|is|how) )")
_asks_to_stop = _cue(r"\b(?:can|could|would|will) you (?:please )?(?:not|stop \w+ing|avoid)\b", "能不能不")
_prefers = _cue(
    r"\b(?:should(?! i\b)|ha(?:s|ve) to|needs? to|make sure|ensure|prefer\w*|never|always|only|must|rather"
    r"|ideally|instead of|without|avoid|remember|whenever|(?:every|each) time|at (?:most|least)|by hand"
    r"|no (?:need|fallback|new)|stays?|remains?|frozen|we(?:'re| are) (?:on|using|not)|forbidden|banned"
    r"|(?:we|you) (?:can(?:'|no)t|don'?t)|i (?:hate|like|told|said|asked)|not (?:ok|okay|acceptable|allowed)"
    r"|in this (?:repo|project|codebase)|go(?:es)? (?:through|in|under)|belongs?|why (?:did|are|do|would) you"
    r"|you keep \w+ing|would you mind|before (?:you|every|each|any|\w+ing)|by default|nunca|siempre|jamais"
    rf"|toujours|immer|nie|keine?n?|nicht)\b|[,.] ?not \w"
    rf"|{_CLAUSE}(?:use|keep|follow|leave|ask|be|no|don'?t)\b(?! going|,)",
    r"[应應][该該当當]|希望|[确確]保|保[持留]|[统統]一|[尽盡儘]量|最好|[记記][得住]|避免|不[用能得要对對可需]"
    r"|[无無]需|我[们們].{0,8}用|[请請要]用|注意|每次|所有|都要|只能|以[后後]|べき|ように|всегда|\bnão\b",
)
changes_mind = _cue(
    r"(?:^(?:\S+ ){0,2}|, )actually\b|\bactually\W*$|\b(?:after all|scratch that|never ?mind|second thoughts?"
    r"|chang(?:ed?|ing) (?:my mind|of (?:plan|mind|heart))|(?:forget|ignore|disregard) (?:about|what|that|my"
    rf"|the)|take (?:that|it) back|i was wrong|(?:is|are|'s) (?:now )?{_ALLOWED}|you (?:can|may) (?!not)"
    r"|feel free|correction|i said|lifted|drop (?:that|the) rule|doch|finalement|en realidad|na verdade)\b",
    r"算了|其[实實]|[还還]是|改[用回主]|[换換][成回用]|不再|可以.{0,20}了|也可以|也行|收回|之前[说說]"
    r"|[刚剛]才[说說]|取消|作[废廢]|やっぱり|передумал|вс[её]-таки",
)
adjusts = _cue(  # these mostly steer one request, and sometimes reverse a rule
    r"\b(?:instead|no longer|any ?more|turns out|go ahead and|back to|switch\w*|earlier|except|mejor)\b"
)
permits = _cue(rf" {_ALLOWED}\b|\b(?:you (?:can|may)|feel free|lifted)\b", "可以|也行")
is_temporary = _cue(r"\b(?:for now|yet|for the moment)\b", "先[别別不]|[暂暫][时時]")
refers_back = _cue(
    r"^[ -~]{0,13}$|^\W*+(?:so|but|because|otherwise|therefore|instead|that|this|it|they|those|these|same"
    r"|which|not|unless|except)\b|\b(?:it|them|that|those|there|this|either|one)\b(?: \w+)?\W*$"
    r"|\b(?:do|touch|change|edit|use|keep|leave) (?:it|its|them|their|that)\b",
    "^.{0,5}$|^(?:所以|因此|但|否[则則])|它|[这這那][个個样樣些里裡]",
)
declines = _cue(r"^(?:no?|nope|nah|not now|not yet|neither)\b(?:[,.!]| thanks|$)", "^不[用要了行]?[，。了]?$")
accepts = _cue(
    r"^(?:yes|yep|yeah|sure|agreed|sounds good|go ahead|go with|(?:let's )?do (?:it|that|both|\w|option)"
    r"|option \w)\b",
    "^(?:好的?[，, ]|可以[，, ]|是的|同意)",
)
follows_on = _cue(
    r"^(?:\W*+(?:(?:ok(?:ay)?|hmm|now|great|thanks|please|can (?:you|we))\W++)*+(?:also|and|but|no|nope|yes"
    r"|so|actually|same|that|this|it|they|those|wait|why|what about|the (?:first|second|other|issue))\b"
    r"|(?:\S++ ){1,3}(?:it\b|them\b|(?:that|this|those)(?:\W*+$|[,.?]| (?:one|in|to|for|similar)\b))"
    r"|.{0,80}\b(?:too|as well|again|instead|still)\b)",
    "^(?:不[对對是]|[还還]|也|再|那|另外|.{0,12}(?:[这這那][个個样樣]|它|上面))",
)
starts_afresh = _cue(
    r"^.{0,40}\b(?:(?:new|different|separate|another|next|other) (?:task|topic|thing|subject|question)"
    r"|unrelated|something (?:else|different)|moving on|switching gears|forget (?:that|all))\b",
    "^.{0,20}(?:[换換]一?[个個]|新的?(?:任[务務]|需求))",
)
is_request = _cue(
    r"(?:^(?:[^:]{1,18}: )?(?!(?:i|we) (?!want|need))(?:(?:ok(?:ay)?|now|next|then|also|and|please|pls|so"
    r"|great|thanks|can|could|would|will|you|we|let'?s|just|first|finally|i|want|need|i'd|like|to|go|ahead"
    r"|help|me|but|yes|no)\W++)*+|(?:can you|could you|please) )(?:add|fix|update|create|implement|write"
    r"|make(?! sure)|remove|delete|rename|move|refactor|change|run|check|show|explain|look|find|read|open"
    r"|commit|push|merge|build|test|review|investigate|debug|improve|clean|extract|split|bump|upgrade|install"
    r"|generate|convert|replace|print|list|tell|give|search|try|revert|rebase|deploy|document|handle|wire"
    r"|tidy|adjust|rewrite|migrate|set|finish|start|continue|apply|support|summarize|describe|put|get"
    r"|optimize|simplify|verify|enable|work|take)\b"
    r"|^(?:\w+,? )?(?:what|why|how|where|when|which|who|is|are|does|did|do|was)\b.*\?$",
    r"^(?:[现現]在|然[后後]|再|接下[来來]|最[后後]|也|先|[，, ])*+(?:[帮幫]我|[请請]|把|[给給]|加|修|改"
    r"|[写寫]|[实實][现現]|[删刪]|查|看|更新|重[构構]|[运運]行|跑|提交|新增|[优優]化)",
)
_FILLER = word_set(
    "ok okay k kk y yes yep yeah yup ya sure please pls thanks thank thx ty you great good nice cool fine "
    "perfect awesome excellent lgtm looks sounds go on ahead continue proceed carry keep going do it that "
    "this so then and now with for the let's lets try again agian retry resume right alright correct agreed "
    "approved hi hello hey next one first second third last option both all of them those a b c d number "
    "plan done work works makes sense to me got well very much job where left off from i agree like your "
    "suggestion approach step ja oui si sí sim da да vale dale weiter merci danke gracias спасибо はい "
    "お願いします 続けて 네"
)
_FILLER_ZH = (
    r"(?:好的?|行|可以|是的?|[对對]的?|嗯+|[继繼][续續]|[请請]|吧|了|啊|[谢謝]+|没问题|沒問題|同意|[开開]始"
    r"|做|就|用|[选選]|按?[这這][样樣个個]|第?[一二三四1-9][个個种種]?|方案[a-d]?|你好|收到|不[错錯]"
    r"|再[试試]一?[次下]?|ok)++"
)
_COMMON = word_set(
    "the and for that this with from have has had not but you your our are was were will would should could "
    "can don doesn didn does did any all its they them there here what when where which who why how now then "
    "also just only never always must please use using used make sure keep want need like into about more "
    "than too very some one way thing things actually instead fine okay yes let lets get been being after "
    "before add fix update change new file code src com http https thanks good out each every again still "
    "may ahead off over down back 不要 可以 我们 我們 一下 帮我 幫我 这个 這個 一个 一個 请帮 請幫"
)
_RIVAL_GROUPS = (
    "tab tabs spaces indent indentation, npm pnpm yarn bun, pip uv poetry conda, squash rebase merge, "
    "sync synchronous async asynchronous background, postgres sqlite mysql mongodb, jest vitest mocha"
)
_RIVALS = {word: group.split()[0] for group in _RIVAL_GROUPS.split(",") for word in group.split()}
"""Choices that exclude each other: a later one changes an earlier one, with no word in common."""
# Kana, then Chinese characters and Hangul. Negated, it compiles in a quarter of the time.
_UNSPACED = r"[^\0-\u303f]"


def words(text: str) -> list[str]:
    """Words, and pairs of characters in scripts that have no spaces."""
    pairs = [] if text.isascii() else re.findall(rf"(?=(\w\w))(?={_UNSPACED}{{2}})", text)
    spaced = re.sub(f"{_UNSPACED}++", " ", text) if pairs else text
    return re.findall(r"[^\W\d_][\w']*+", spaced.lower()) + pairs


def topics(text: str) -> frozenset[str]:
    """The words that say what a text is about, roughly stemmed."""
    kept = (word for word in words(text) if word not in _COMMON and "'" not in word)
    return frozenset(
        _RIVALS.get(word) or re.sub(r"(?<=...)(?:ing|ies|ed|es|s|y|e)$", "", word)
        for word in kept
        if len(word) > 2 or word in _RIVALS or not word.isascii()
    )


def names_no_work(text: str) -> bool:
    """Whether it is too short to say by itself what it is about, as "commit that" is."""
    about = topics(text[:400])
    return len(about) < (4 if about & {"commit", "push"} else 2) or len(text) < 12


def rivals(earlier: str, later: str) -> bool:
    """Whether the later text names another choice than the earlier, such as yarn after npm."""
    before = set(words(earlier))
    groups = set(map(_RIVALS.get, before)) - {None}
    return any(_RIVALS.get(word) in groups for word in words(later) if word not in before)


def is_filler(text: str) -> bool:
    return len(text) <= 70 and all(
        part in _FILLER or part.isdigit() or (not part.isascii() and re.fullmatch(_FILLER_ZH, part))
        for part in re.findall(r"[^\W_][\w']*+", text.lower().replace("’", "'"))
    )


@lru_cache(maxsize=2048)
def classify(text: str) -> Kind:
    if is_filler(text):
        return Kind.FILLER
    unquoted = re.sub(r'"[^"]*+"|`[^`]*+`|“[^“”]*+”', "x", text)
    if is_request(text):  # what is to be tested or looked at binds no one: "add a test that X must fail"
        unquoted = re.sub(r"(?i)\b(?:ensure|verify|check|tests?) that [^,;]*+|\bthis: .*", "x", unquoted)
    if _asks_to_stop(unquoted) or (not _asks(text) and _states_rule(unquoted)):
        return Kind.RULE
    if _prefers(text):
        return Kind.PREFERENCE
    return Kind.REQUEST if is_request(text) else Kind.STATEMENT


def strongest(message: str) -> Kind:
    """A quick look at a whole message. A change of mind counts as a rule."""
    message = "".join(message.split("```")[::2])
    return Kind.RULE if changes_mind(message) else max(map(classify, re.split(r"\n|(?<=[.?]) ", message)))
