//! Every order of a cancel, completions, the creation of a child and a crash, on the real rules.
//!
//! The search is breadth first, and visits each distinct state once.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a test fails by panic")]

mod model;

use std::collections::{BTreeSet, HashMap, VecDeque};

use self::model::{Child, State};

/// Either turn may finish before the cancel reaches it, and the child may never appear.
const ENDINGS: [&str; 6] = [
    "canceled",
    "canceled above canceled",
    "canceled above completed",
    "completed",
    "completed above canceled",
    "completed above completed",
];

/// Checks every state, and returns how the root and its child can end.
fn explore(child: Child) -> BTreeSet<String> {
    let first = State::new(child);
    let mut numbers = HashMap::from([(first.identity(), 0)]);
    // For each state, the steps that lead to it. The first of them is on a shortest path.
    let mut predecessors: Vec<Vec<(usize, String)>> = vec![Vec::new()];
    let (mut unvisited, mut settled) = (VecDeque::from([(0, first)]), Vec::new());
    let mut endings = BTreeSet::new();

    while let Some((number, state)) = unvisited.pop_front() {
        if let Some(ending) = state.ending() {
            endings.insert(ending);
            settled.push(number);
        }
        for step in state.steps() {
            let next = state.after(step);
            if let Err(fault) = next.check(&state) {
                panic!("{fault} after {:?} and {step:?}", path_to(number, &predecessors));
            }
            let reached = *numbers.entry(next.identity()).or_insert_with(|| {
                unvisited.push_back((predecessors.len(), next));
                predecessors.push(Vec::new());
                predecessors.len() - 1
            });
            predecessors[reached].push((number, format!("{step:?}")));
        }
    }

    let mut can_settle: BTreeSet<usize> = settled.iter().copied().collect();
    while let Some(number) = settled.pop() {
        settled.extend(
            predecessors[number].iter().map(|edge| edge.0).filter(|&it| can_settle.insert(it)),
        );
    }
    if let Some(stuck) = (0..predecessors.len()).find(|number| !can_settle.contains(number)) {
        panic!("nothing can settle after {:?}", path_to(stuck, &predecessors));
    }
    let steps: usize = predecessors.iter().map(Vec::len).sum();
    println!("{child:?}: {} states, {steps} steps", predecessors.len());
    endings
}

fn path_to(mut number: usize, predecessors: &[Vec<(usize, String)>]) -> Vec<&str> {
    let mut path = Vec::new();
    while number != 0 {
        let (before, step) = &predecessors[number][0];
        path.insert(0, step.as_str());
        number = *before;
    }
    path
}

#[test]
fn cancel_against_completion_a_native_child_and_a_crash() {
    assert_eq!(Vec::from_iter(explore(Child::Native)), ENDINGS);
}

#[test]
fn cancel_against_completion_a_hosted_child_and_a_crash() {
    assert_eq!(Vec::from_iter(explore(Child::Hosted)), ENDINGS);
}
