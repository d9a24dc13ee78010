//! Sources as Visual Studio saves them.
