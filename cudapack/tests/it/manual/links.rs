//! Links between the pages.

use super::page::{Page, Section, repository};

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let links = page.sections.iter().flat_map(Section::links);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_heading = |page: Page| page.sections.iter().any(|it| it.anchor() == anchor);
            let exists = repository().join(&path).exists();
            if !(exists && (anchor.is_empty() || has_heading(Page::read(path)))) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let pages = Page::all();
    let contents = pages[0].sections.iter().find(|section| section.title == "The manual").unwrap();
    for page in &pages[1..] {
        assert!(contents.links().any(|link| page.path == *link), "{}", page.path.display());
    }
}
