"""The practice site's reading matter: notes from an allotment that does not exist."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DemoArticle:
    slug: str
    title: str
    paragraphs: tuple[str, ...]

    @property
    def path(self) -> str:
        return f"/notes/{self.slug}"


def _article(slug: str, title: str, *paragraphs: str) -> DemoArticle:
    return DemoArticle(slug, title, paragraphs)


ARTICLES = (
    _article(
        "compost",
        "A heap that heats",
        "A compost heap needs about as much dry brown matter as soft green matter. Ours stayed "
        "cold for a whole season until we began tearing up cardboard for it.",
        "Turn it when the middle cools. If it smells sour it is too wet, and if ants move in it "
        "is too dry. After six months it should crumble like cake.",
    ),
    _article(
        "rainwater",
        "Catching the rain",
        "The shed roof is only six square metres, yet one wet night fills half a barrel. A second "
        "barrel, joined to the first by a short hose, carries us through most of June.",
        "Keep a lid on each, or leaves and gnats will claim the water first. Raise them on bricks "
        "so that a can fits under the tap.",
    ),
    _article(
        "beans",
        "Beans on poles",
        "Climbing beans give more food for the ground they take than anything else we grow. Set "
        "the poles before you sow, because pushing them in later tears the roots.",
        "Pick every other day. A plant that is allowed to ripen one pod decides that its work is "
        "done, and stops flowering within the week.",
    ),
    _article(
        "frost",
        "Reading the last frost",
        "Cold air runs downhill and gathers behind the bottom hedge, so the lowest bed freezes a "
        "fortnight later into spring than the top one does.",
        "A clear, still evening is the warning. An old sheet thrown over the seedlings at dusk "
        "is worth two degrees, which is usually enough.",
    ),
    _article(
        "slugs",
        "Living with slugs",
        "We have tried eggshells, wool and copper tape, and the slugs crossed all three without "
        "slowing. What works is a plank laid on the path and turned over each morning.",
        "It also helps to plant out late. A lettuce with eight leaves can spare one, while a "
        "lettuce with two is gone by breakfast.",
    ),
    _article(
        "seeds",
        "Saving seed",
        "Peas and tomatoes come true from their own seed, so they are the ones to begin with. "
        "Mark the best plant early with a ribbon, and eat from the others.",
        "Dry the seed on a plate until it snaps, then keep it in a paper envelope somewhere cool. "
        "Write the year on it, for you will not remember.",
    ),
    _article(
        "pond",
        "A pond in a bathtub",
        "We sank an old tub level with the grass and stacked stones at one end as a staircase. "
        "Water beetles arrived in three days, and frogs the following March.",
        "Leave out the fish, which eat everything that makes a pond interesting. Blanket weed "
        "can be wound out on a stick and left on the edge overnight.",
    ),
    _article(
        "pruning",
        "Pruning the old apple",
        "A neglected tree should be brought back over three winters. Take too much at once and "
        "it answers with a thicket of upright shoots and no fruit.",
        "Dead wood goes first, then branches that rub. Stand well back between cuts, and stop "
        "when light reaches the middle of the crown.",
    ),
    _article(
        "clay",
        "Making peace with clay",
        "Our soil is glue in February and brick in August. Digging only made it worse, so now we "
        "spread leaf mould on top each autumn and let the worms carry it down.",
        "Never walk on a bed while it is wet. Clay holds its nourishment well, and cabbages "
        "stand firmer in it than they ever do in sand.",
    ),
    _article(
        "bees",
        "Flowers for the bees",
        "The hungry months for bees are the first and the last of the year. Crocuses see them "
        "through one, and the ivy on the north wall through the other.",
        "Between those, we let a few leeks and carrots run to flower. Simple open blooms are "
        "visited all day, while the frilly doubles are ignored.",
    ),
    _article(
        "garlic",
        "Garlic wants a winter",
        "Push the fattest cloves into the ground in October, a hand's width apart. Without some "
        "weeks of real cold they swell into one round lump and never divide.",
        "Lift them when a third of the leaves have yellowed. Hung in an airy porch, the bulbs "
        "keep until the next crop is nearly ready.",
    ),
    _article(
        "paths",
        "Where the paths go",
        "Draw no plan in the first year. Walk about, see where the grass wears thin, and lay "
        "the paths there, each a little wider than the wheelbarrow.",
        "Wood chips are free from anyone who fells trees. They rot in two years, at which point "
        "we shovel them onto the beds and start again.",
    ),
    _article(
        "squash",
        "Keeping squash until spring",
        "Cut each fruit with a good length of stalk, and resist using that as a handle. Ten days "
        "on a sunny sill will harden the skin and sweeten the flesh.",
        "After that they like a cool bedroom better than a damp cellar. Look them over weekly, "
        "and make soup of any that shows a soft spot.",
    ),
    _article(
        "hedge",
        "Laying a hedge",
        "Each stem is cut most of the way through, bent over and woven between stakes. It looks "
        "like ruin, but the thin hinge of bark keeps the whole length alive.",
        "Do it while the branches are bare and no bird is nesting. By midsummer the new growth "
        "is too thick for a rabbit to push through.",
    ),
    _article(
        "rhubarb",
        "Rhubarb in the dark",
        "An upturned bin over a strong crown in January gives pale, tender stems five weeks "
        "early. Weigh it down with a brick against the wind.",
        "The effort tires the plant, so we keep three and trouble only one of them each year. "
        "Pull the stems with a twist, and compost the leaves.",
    ),
    _article(
        "well",
        "The forgotten well",
        "Under the brambles in the far corner we found a slab, and under the slab a ring of "
        "bricks going down into the dark. No map of the plots shows it.",
        "A pebble takes about a second to reach the water. We have fitted a locked grate, and "
        "the ferns inside seem glad of the daylight.",
    ),
)
