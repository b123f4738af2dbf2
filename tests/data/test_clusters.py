import pytest

from tfseqrec.data.clusters import Clusters
from tfseqrec.errors import DataError

EVENTS = "user,item\n" + "".join(f"u,{item}\n" for item in "abcdef")
ITEMS = """item,kind,tags,price,shop
new_kind,hat,x,1.5,one
new,shoe,x|y,2.5,one
a,shoe,x|y,1.5,one
b,shoe,y|x,2.5,one
c,shoe,x,3.5,one
d,coat,x,4.5,one
e,,x,5.5,one
f,,x,6.5,one
"""


def groups(clusters):
    ids = clusters.log.item_ids
    return [" ".join(ids[clusters.of_item == number]) for number in range(len(clusters))]


def test_items_that_agree_on_every_attribute_share_a_cluster(read_text):
    log = read_text(EVENTS, ITEMS, categorical_attributes=("kind", "tags"))
    assert groups(Clusters.of(log, ["kind"])) == ["a b c new", "d", "e f"]
    clusters = Clusters.of(log, ["kind", "tags"])
    assert groups(clusters) == ["a b new", "c", "d", "e f"]
    assert clusters.as_items().item.tolist() == [0, 0, 1, 2, 3, 3]


def test_attributes_may_come_from_the_log(read_text):
    log = read_text("user,item,brand\nu,a,p\nu,b,q\nu,c,p\n")
    assert groups(Clusters.of(log, ["brand"])) == ["a c", "b"]


@pytest.mark.parametrize(
    ("items", "name", "message"),
    [
        (ITEMS, "colour", "choose from kind, tags"),
        (ITEMS, "price", "add --categorical_attributes=price"),
        (ITEMS, "shop", "All items agree on shop"),
        (None, "kind", "give --items"),
    ],
)
def test_an_attribute_that_cannot_cluster_is_explained(read_text, items, name, message):
    with pytest.raises(DataError, match=message):
        Clusters.of(read_text(EVENTS, items), [name])
