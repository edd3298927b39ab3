// SPDX-License-Identifier: GPL-2.0
// Reads a list of roads, and finds the shortest routes and the cheapest network.
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

include!("count.rs");

mod map {
    use super::*;

    pub struct Dice(pub u64);

    impl Dice {
        pub fn roll(&mut self, sides: u64) -> u64 {
            count!(roll);
            self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
            (self.0 >> 33) % sides
        }

        fn town(&mut self) -> String {
            count!(town);
            format!("town{}", self.roll(24))
        }

        pub fn road_line(&mut self) -> String {
            count!(road_line);
            if self.roll(10) == 0 {
                return "# closed\n".to_string();
            }
            let (from, to) = (self.town(), self.town());
            format!("{from} {to} {}{}\n", self.roll(90), if self.roll(12) == 0 { "x" } else { "" })
        }
    }

    fn digit(byte: u8) -> Option<u32> {
        count!(digit);
        byte.is_ascii_digit().then(|| (byte - b'0') as u32)
    }

    fn number(text: &str) -> Option<u32> {
        count!(number);
        let mut value = 0;
        for byte in text.bytes() {
            value = 10 * value + digit(byte)?;
        }
        Some(value)
    }

    pub fn is_comment(line: &str) -> bool {
        count!(is_comment);
        line.starts_with('#')
    }

    fn fields(line: &str) -> Option<(&str, &str, u32)> {
        count!(fields);
        let mut words = line.split(' ');
        Some((words.next()?, words.next()?, number(words.next()?)?))
    }

    #[derive(Default)]
    pub struct Map {
        pub names: Vec<String>,
        index: HashMap<String, usize>,
        roads: Vec<Vec<(usize, u32)>>,
    }

    impl Map {
        fn add_town(&mut self, name: &str) -> usize {
            count!(add_town);
            self.index.insert(name.to_string(), self.names.len());
            self.names.push(name.to_string());
            self.roads.push(Vec::new());
            self.names.len() - 1
        }

        fn intern(&mut self, name: &str) -> usize {
            count!(intern);
            match self.index.get(name) {
                Some(&town) => town,
                None => self.add_town(name),
            }
        }

        fn link(&mut self, from: usize, to: usize, length: u32) {
            count!(link);
            self.roads[from].push((to, length));
        }

        pub fn read_line(&mut self, line: &str) -> Option<()> {
            count!(read_line);
            let (from, to, length) = fields(line)?;
            let (from, to) = (self.intern(from), self.intern(to));
            self.link(from, to, length);
            self.link(to, from, length);
            Some(())
        }

        fn neighbours(&self, town: usize) -> &[(usize, u32)] {
            count!(neighbours);
            &self.roads[town]
        }

        pub fn distances(&self, start: usize) -> Vec<u32> {
            count!(distances);
            let mut search = Search { best: vec![u32::MAX; self.names.len()], queue: BinaryHeap::new() };
            search.relax(start, 0);
            while let Some((town, distance)) = search.nearest() {
                for &(next, length) in self.neighbours(town) {
                    search.relax(next, distance + length);
                }
            }
            search.best
        }

        pub fn hops(&self, start: usize, goal: usize) -> Option<usize> {
            count!(hops);
            let mut seen = Bits(vec![0; self.names.len() / 8 + 1]);
            let mut queue = VecDeque::from([(start, 0)]);
            while let Some((town, hops)) = queue.pop_front() {
                if town == goal {
                    return Some(hops);
                }
                for &(next, _) in self.neighbours(town) {
                    if seen.mark(next) {
                        queue.push_back((next, hops + 1));
                    }
                }
            }
            None
        }

        fn sorted_roads(&self) -> Vec<(u32, usize, usize)> {
            count!(sorted_roads);
            let mut all = Vec::new();
            for (from, roads) in self.roads.iter().enumerate() {
                all.extend(roads.iter().map(|&(to, length)| (length, from, to)));
            }
            for end in 1..all.len() {
                insert_last(&mut all[..=end]);
            }
            all
        }

        pub fn cheapest_network(&self) -> u32 {
            count!(cheapest_network);
            let mut sets = Sets((0..self.names.len()).collect());
            self.sorted_roads().iter().filter(|road| sets.join(road.1, road.2)).map(|road| road.0).sum()
        }
    }

    fn insert_last<T: Ord>(items: &mut [T]) {
        count!(insert_last);
        let mut at = items.len() - 1;
        while at > 0 && items[at] < items[at - 1] {
            items.swap(at, at - 1);
            at -= 1;
        }
    }

    struct Bits(Vec<u8>);

    impl Bits {
        fn mark(&mut self, bit: usize) -> bool {
            count!(mark);
            let byte = &mut self.0[bit / 8];
            let is_new = *byte >> (bit % 8) & 1 == 0;
            *byte |= 1 << (bit % 8);
            is_new
        }
    }

    struct Search {
        best: Vec<u32>,
        queue: BinaryHeap<Reverse<(u32, usize)>>,
    }

    impl Search {
        fn relax(&mut self, town: usize, distance: u32) {
            count!(relax);
            if distance < self.best[town] {
                self.best[town] = distance;
                self.queue.push(Reverse((distance, town)));
            }
        }

        fn nearest(&mut self) -> Option<(usize, u32)> {
            count!(nearest);
            loop {
                let Reverse((distance, town)) = self.queue.pop()?;
                if distance == self.best[town] {
                    return Some((town, distance));
                }
            }
        }
    }

    struct Sets(Vec<usize>);

    impl Sets {
        fn root(&mut self, mut item: usize) -> usize {
            count!(root);
            while self.0[item] != item {
                self.0[item] = self.0[self.0[item]];
                item = self.0[item];
            }
            item
        }

        fn join(&mut self, a: usize, b: usize) -> bool {
            count!(join);
            let (a, b) = (self.root(a), self.root(b));
            self.0[a] = b;
            a != b
        }
    }

    fn is_reached(distance: u32) -> bool {
        count!(is_reached);
        distance != u32::MAX
    }

    pub fn total(distances: &[u32]) -> u32 {
        count!(total);
        distances.iter().filter(|&&distance| is_reached(distance)).sum()
    }

    pub fn farthest(distances: &[u32]) -> usize {
        count!(farthest);
        let mut best = 0;
        for (town, &distance) in distances.iter().enumerate() {
            if is_reached(distance) && distance > distances[best] {
                best = town;
            }
        }
        best
    }

    pub fn report(map: &Map, start: usize, goal: usize, sum: u32) {
        count!(report);
        println!("{} to {}: {:?}, {sum}", map.names[start], map.names[goal], map.hops(start, goal));
    }
}

fn main() {
    let mut dice = map::Dice(std::env::args().count() as u64);
    let text: String = (0..50).map(|_| dice.road_line()).collect();
    let mut map = map::Map::default();
    let faulty = text.lines().filter(|line| !map::is_comment(line) && map.read_line(line).is_none()).count();
    for start in 0..map.names.len() / 4 {
        let distances = map.distances(start);
        map::report(&map, start, map::farthest(&distances), map::total(&distances));
    }
    println!("{faulty} faulty, network of {}", map.cheapest_network());
    print_counts();
}
