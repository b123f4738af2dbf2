"""The names that shops give their columns, each list in order of preference."""

import re

_TYPE = r":(token|float)([_ ]?seq)?$"


def plain(name: str) -> str:
    """Reduces "Customer ID", "customer_id" and "customer_id:token" to "customerid"."""
    return re.sub(_TYPE + r"|[\W_]", "", name.casefold())


def declared_type(name: str) -> str:
    """What a typed header says: "token", "tokenseq", "float", "floatseq", or else ""."""
    found = re.search(_TYPE, name.casefold())
    return plain(found[0][1:]) if found else ""


def _ids(*nouns: str) -> tuple[str, ...]:
    endings = ("id", "key", "code", "no", "nr", "number", "idx", "")
    return tuple(noun + ending for ending in endings for noun in nouns)


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


USER = (
    *_ids("user", "customer"),
    *_ids("visitor", "client", "member", "buyer", "shopper", "account"),
    *_words("uid custid reviewerid userpseudoid"),
)
SESSION = (
    *_ids("session", "usersession"),
    *_words("sid gasessionid"),
    *_ids("visit", "invoice", "order", "basket", "cart", "transaction"),
)
ITEM = (
    *_words("itemid productid"),
    *_ids("item", "sku", "product", "article", "movie", "listing"),
    *_words("stockcode variantid asin iid aid isbn ean gtin upc"),
)
TIME = _words(
    "timestamp eventtime eventtimestamp datetime eventdatetime ts tstamp unixtime unixtimestamp "
    "timestampms epoch occurredat createdat invoicedate orderdate purchasedate transactiondate "
    "eventdate date time invoicetime ordertime"
)
TIME_OFFSET = _words("timeframe timeoffset timeofday")
EVENT = _words(
    "eventtype event eventname action actiontype behavior behaviour behaviortype behaviourtype "
    "interactiontype interaction activity type"
)
QUANTITY = _words("quantity qty")

# A log's plain "name" may as well be the customer's.
ITEM_NAME_IN_LOG = _words(
    "itemname productname itemtitle producttitle movietitle title productdescription "
    "itemdescription description"
)
ITEM_NAME = ("name", *ITEM_NAME_IN_LOG)

TOTAL = re.compile(r"(grand|sub)?totals?|sum")

AVAILABLE = re.compile(
    r"(is)?(available|availability|instock|active|enabled|published|forsale|onhand"
    r"|(stock|inventory)(level|count|quantity|qty|status)?"
    r"|(quantity|qty|units)(instock|available|onhand)|available(quantity|qty))"
)
# Under these names, yes means that the item is not available.
GONE = re.compile(
    r"(is)?(sold|soldout|outofstock|unavailable|discontinued|inactive|disabled|deleted|archived)"
)

ATTRIBUTE_IN_LOG = re.compile(
    r"(item|product)?((sub)*category.*|brand(id|name)?|(unit|list)?price|colou?r|genres?|material)"
)
NOT_AN_ATTRIBUTE = re.compile(r".*(url|link|image|description)|unnamed\d+|")
CODE = re.compile(r".*(code|size|category\d*|brand)")
AMOUNT = re.compile(r".*(price|cost|msrp).*")
MEASURE = re.compile(r".*(value|weight|width|height|length|depth|rating|year|quantity)")
