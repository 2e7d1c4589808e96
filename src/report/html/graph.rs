//! Changes on the left, tests on the right, as SVG. A side that would be too long is drawn by file or by project.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use super::{
    markup::{Html, element, tag, text},
    plan::Classes,
};
use crate::formats::selection::SelectionManifest;

const MOST_NODES: usize = 20;
const LONGEST_LABEL: usize = 38;
const WIDTH: usize = 1060;
const NODE_WIDTH: usize = 370;
const ROW: usize = 30;

/// Each end has a fine name and a coarse one.
struct Link<'a> {
    change: [&'a str; 2],
    tests: [&'a str; 2],
    weight: usize,
    is_wide: bool,
}

struct Side {
    /// Each with its weight, the heaviest first.
    nodes: Vec<(String, usize)>,
    /// The node of each link.
    rows: Vec<usize>,
}

pub fn render(manifest: &SelectionManifest, classes: &Classes) -> Html {
    let links = links(manifest, classes);
    if links.is_empty() {
        return Html::default();
    }
    let left = Side::of(&links, |link| link.change);
    let right = Side::of(&links, |link| link.tests);
    let mut edges = BTreeMap::<_, usize>::new();
    for (link, (&from, &to)) in links.iter().zip(left.rows.iter().zip(&right.rows)) {
        *edges.entry((from, to, link.is_wide)).or_default() += link.weight;
    }
    let heaviest = edges.values().copied().fold(1, usize::max);
    let changes = left.nodes.iter().enumerate().map(|(row, (label, weight))| {
        let own = edges.iter().filter(|((from, ..), _)| *from == row);
        let paths = own.map(|(&(from, to, is_wide), &weight)| edge(from, to, is_wide, weight as f64 / heaviest as f64));
        tag("g", paths.chain([node(0, row, label, Some(*weight))]))
    });
    // Several changes may widen one project, so the weights on the right need not be numbers of tests.
    let tests = right.nodes.iter().enumerate().map(|(row, (label, _))| node(WIDTH - NODE_WIDTH, row, label, None));
    let view = format!("-1 -1 {} {}", WIDTH + 2, ROW * left.nodes.len().max(right.nodes.len()));
    element("svg", &[("viewBox", &view), ("aria-label", &"Changes and their tests")], changes.chain(tests).collect())
}

fn links<'a>(manifest: &'a SelectionManifest, classes: &Classes) -> Vec<Link<'a>> {
    let narrow = manifest.selections.iter().filter_map(|selection| {
        let cause = manifest.witness(selection).last()?;
        let change = [cause.label.as_str(), cause.file.as_deref().unwrap_or(&cause.label)];
        let tests = [selection.class_name.as_deref()?, selection.project_path.file_stem()];
        Some(Link { change, tests, weight: classes.size(selection), is_wide: false })
    });
    let wide = manifest.widenings.iter().flat_map(|widening| {
        let change = if widening.file.is_empty() { widening.detail.as_str() } else { widening.file.as_str() };
        widening.test_projects.iter().map(move |project| Link {
            change: [change; 2],
            tests: [project.file_stem(); 2],
            weight: classes.tests_in(project, None),
            is_wide: true,
        })
    });
    narrow.chain(wide).collect()
}

impl Side {
    fn of<'a>(links: &[Link<'a>], end: impl Fn(&Link<'a>) -> [&'a str; 2]) -> Self {
        let weigh = |level: usize| {
            let mut weights = BTreeMap::<_, usize>::new();
            links.iter().for_each(|link| *weights.entry(end(link)[level]).or_default() += link.weight);
            Vec::from_iter(weights)
        };
        let level = usize::from(weigh(0).len() > MOST_NODES);
        let mut named = weigh(level);
        named.sort_by_key(|&(_, weight)| Reverse(weight));
        let others = named.split_off(if named.len() > MOST_NODES { MOST_NODES - 1 } else { named.len() });
        let row_of = HashMap::<_, _>::from_iter(named.iter().enumerate().map(|(row, &(name, _))| (name, row)));
        let rest = (format!("{} others", others.len()), others.iter().map(|(_, weight)| weight).sum::<usize>());
        let nodes = named.iter().map(|&(name, weight)| (name.to_owned(), weight));
        Self {
            nodes: nodes.chain((!others.is_empty()).then_some(rest)).collect(),
            rows: links.iter().map(|link| row_of.get(end(link)[level]).copied().unwrap_or(named.len())).collect(),
        }
    }
}

fn node(x: usize, row: usize, label: &str, weight: Option<usize>) -> Html {
    let top = row * ROW;
    let excess = label.chars().count().saturating_sub(LONGEST_LABEL);
    let shown =
        if excess == 0 { label.to_owned() } else { "…".chars().chain(label.chars().skip(excess + 1)).collect() };
    let size = [("x", x), ("y", top), ("width", NODE_WIDTH), ("height", ROW - 6), ("rx", 4)];
    let frame = element("rect", &size.each_ref().map(|(name, value)| (*name, value as _)), Html::default());
    let write = |x: usize, anchor: &str, content| {
        element("text", &[("x", &x), ("y", &(top + 16)), ("text-anchor", &anchor)], content)
    };
    let weight = weight.filter(|&listed| listed > 0).map(|weight| write(x + NODE_WIDTH - 8, "end", text(weight)));
    tag("g", [tag("title", [text(label)]), frame, write(x + 8, "start", text(shown))].into_iter().chain(weight))
}

fn edge(from: usize, to: usize, is_wide: bool, share: f64) -> Html {
    let ([start, end], middle) = ([from, to].map(|row| row * ROW + 12), WIDTH / 2);
    let curve = format!("M{NODE_WIDTH} {start}C{middle} {start} {middle} {end} {} {end}", WIDTH - NODE_WIDTH);
    let class = if is_wide { "wide" } else { "narrow" };
    let width = format!("{:.1}", 1.0 + 7.0 * share);
    element("path", &[("d", &curve), ("class", &class), ("stroke-width", &width)], Html::default())
}
